//! Each secured listener, with right and wrong credentials.

use std::env;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::json;
use sfrelay::event::Time;

use super::Topics;
use crate::support::{
    adapter::{adapter, orders, summary, try_one},
    server::{Reply, Server},
};

/// `listener` ends the name of the variable that has its address. `CERTS` stands for their folder.
fn settings(topics: &Topics, listener: &str, more: &str) -> String {
    let brokers = env::var(format!("SFRELAY_TEST_KAFKA_{listener}")).unwrap();
    topics.settings_for(&brokers, &more.replace("CERTS", &env::var("SFRELAY_TEST_CERTS").unwrap()))
}

async fn assert_delivers(listener: &str, properties: &str) {
    let topics = Topics::new();
    let kafka = adapter("kafka", &settings(&topics, listener, &format!("properties: {{{properties}}}")));
    kafka.check().await.unwrap();
    assert_eq!(try_one(&kafka).await, "delivered");
    assert_eq!(topics.ids("Order__e"), ["e0"]);
}

async fn assert_blocks(listener: &str, more: &str, code: &str, cause: &str) {
    let kafka = adapter("kafka", &settings(&Topics::new(), listener, more));
    let outcomes = kafka.send(&orders(1)).await;
    assert_eq!(summary(&outcomes), [format!("blocked {code}")], "{outcomes:?}");
    for fault in [outcomes[0].fault().unwrap(), &kafka.check().await.unwrap_err()] {
        assert!(fault.message.contains(cause) && !fault.message.contains("hunter2"), "{fault}");
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn tls_works_and_an_unknown_authority_is_named() {
    assert_delivers("TLS", "security.protocol: ssl, ssl.ca.location: CERTS/ca.pem").await;
    let other = "properties: {security.protocol: ssl, ssl.ca.location: CERTS/other-ca.pem}";
    assert_blocks("TLS", other, "kafka.tls", "certificate verify failed").await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn mutual_tls_works_and_a_missing_certificate_is_named() {
    let trust = "security.protocol: ssl, ssl.ca.pem: {file: CERTS/ca.pem}";
    let identity = "ssl.certificate.pem: {file: CERTS/client.pem}, ssl.key.pem: {file: CERTS/client.key}";
    assert_delivers("MTLS", &format!("{trust}, {identity}")).await;
    assert_blocks("MTLS", &format!("properties: {{{trust}}}"), "kafka.tls", "certificate").await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn plain_and_scram_work_and_a_wrong_password_is_named() {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let login = format!(
            "security.protocol: sasl_ssl, ssl.ca.location: CERTS/ca.pem, sasl.mechanism: {mechanism}, sasl.username: relay"
        );
        assert_delivers("SASL", &format!("{login}, sasl.password: secret")).await;
        let wrong = format!("properties: {{{login}, sasl.password: hunter2}}");
        assert_blocks("SASL", &wrong, "kafka.login", "Authentication failed").await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn oauthbearer_works_exactly_once_and_a_refused_client_is_named() {
    // The broker takes unsigned tokens.
    let provider = Server::start(None, |request| {
        if request.headers().get("authorization").is_none_or(|login| login != "Basic cmVsYXk6c2VjcmV0") {
            return Reply::status(401).body(json!({"error": "invalid_client"}));
        }
        let now = Time::now().millis() / 1000;
        let parts = [json!({"alg": "none"}), json!({"sub": "relay", "iat": now - 5, "exp": now + 600})];
        let [header, claims] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        Reply::ok().body(json!({"access_token": format!("{header}.{claims}."), "expires_in": 600}))
    });
    let login = |secret| {
        let oauth =
            format!("token_url: 'http://{}', client_id: relay, client_secret: {secret}", provider.address);
        format!(
            "oauth: {{{oauth}}}, properties: {{ssl.ca.location: CERTS/ca.pem, sasl.oauthbearer.extensions: 'a=b, c=d'}}"
        )
    };
    let topics = Topics::new();
    let kafka = adapter(
        "kafka",
        &settings(&topics, "SASL", &format!("{}, {}", login("secret"), topics.exactly_once("a"))),
    );
    let kafka = kafka.transactional().unwrap();
    assert_eq!(kafka.recover().await, Ok(None));
    assert_eq!(summary(&kafka.commit(&orders(1), b"1").await), ["delivered"]);
    assert_eq!(kafka.recover().await, Ok(Some(b"1".to_vec())));
    assert_blocks("SASL", &login("hunter2"), "oauth.refused", "invalid_client").await;
}
