use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use sfrelay::simulator::{CLIENT_ID, CLIENT_SECRET, USERNAME};

use super::*;

async fn log_in(org: &Simulator, form: &[(&str, &str)]) -> Value {
    let request = http().post(format!("{}/services/oauth2/token", org.url())).form(form);
    request.send().await.unwrap().json().await.unwrap()
}

async fn is_alive(org: &Simulator, login: &Value) -> bool {
    let request = http().get(format!("{}/services/oauth2/userinfo", org.url()));
    request.bearer_auth(login["access_token"].as_str().unwrap()).send().await.unwrap().status().is_success()
}

#[tokio::test]
async fn client_credentials_need_the_secret_and_lapse_when_idle() {
    let org = Simulator::start();
    let form =
        |secret| [("grant_type", "client_credentials"), ("client_id", CLIENT_ID), ("client_secret", secret)];
    assert_eq!(log_in(&org, &form("wrong")).await["error"], "invalid_client");
    let login = log_in(&org, &form(CLIENT_SECRET)).await;
    assert!(is_alive(&org, &login).await);
    org.advance(Duration::from_hours(3));
    assert!(!is_alive(&org, &login).await);
}

#[tokio::test]
async fn a_jwt_needs_the_trusted_key_and_a_salesforce_audience() {
    let org = Simulator::start();
    let (replaced, trusted) = (org.jwt_private_key(), org.jwt_private_key());
    let attempt = async |key: &str, audience: &str| {
        let claims =
            json!({"iss": CLIENT_ID, "sub": USERNAME, "aud": audience, "exp": org.now().as_second() + 180});
        let key = EncodingKey::from_rsa_pem(key.as_bytes()).unwrap();
        let assertion = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap();
        log_in(
            &org,
            &[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)],
        )
        .await
    };
    assert!(is_alive(&org, &attempt(&trusted, "https://login.salesforce.com").await).await);
    assert_eq!(
        attempt(&replaced, "https://login.salesforce.com").await["error_description"],
        "invalid assertion"
    );
    assert_eq!(attempt(&trusted, org.url()).await["error_description"], "audience is invalid");
}

#[tokio::test]
async fn reusing_a_rotated_refresh_token_revokes_its_successor() {
    let org = Simulator::start();
    org.configure(|settings| settings.rotate_refresh_tokens = true);
    let refresh = async |token: &str| {
        log_in(
            &org,
            &[("grant_type", "refresh_token"), ("client_id", "PlatformCLI"), ("refresh_token", token)],
        )
        .await
    };
    let first = org.refresh_token();
    let login = refresh(&first).await;
    assert!(is_alive(&org, &login).await);

    assert_eq!(refresh(&first).await["error"], "invalid_grant");
    assert_eq!(refresh(login["refresh_token"].as_str().unwrap()).await["error"], "invalid_grant");
    assert!(!is_alive(&org, &login).await);
}
