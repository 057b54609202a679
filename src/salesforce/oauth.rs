//! One exchange at the token endpoint.

use std::time::Duration;

use aws_lc_rs::digest;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Policy, Refusal};
use crate::{
    config::Auth,
    event::{Fault, Time, full_record_id},
    net,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 64 * 1024;
const ASSERTION_LIFE: Duration = Duration::from_mins(2);

/// The result of a login.
pub struct Token {
    pub access: String,
    pub instance_url: Url,
    /// 18 characters, like `user_id`.
    pub org_id: String,
    pub user_id: String,
}

impl Token {
    /// REST takes an access token in JWT format, but the Pub/Sub API has been seen to refuse it.
    pub fn is_jwt(&self) -> bool {
        self.access.starts_with("eyJ") && self.access.split('.').count() == 3
    }
}

/// The Salesforce CLI's `force://<client ID>:<client secret>:<refresh token>@<host>`.
struct SfdxUrl<'a> {
    client_id: &'a str,
    client_secret: &'a str,
    refresh_token: &'a str,
}

impl<'a> SfdxUrl<'a> {
    fn parse(text: &'a str) -> Result<Self, Refusal> {
        let parts = || {
            let (credentials, _host) = text.trim().strip_prefix("force://")?.rsplit_once('@')?;
            let (client_id, rest) = credentials.split_once(':')?;
            let (client_secret, refresh_token) = rest.split_once(':')?;
            let is_whole = !client_id.is_empty() && !matches!(refresh_token, "" | "undefined");
            is_whole.then_some(Self { client_id, client_secret, refresh_token })
        };
        parts().ok_or_else(|| {
            Policy::Blocked.because(Fault::new(
                "salesforce.login.sfdx_url",
                "sfdx_url is not of the form force://CLIENT_ID:CLIENT_SECRET:REFRESH_TOKEN@HOST",
                "Copy the whole of it from `sf org auth show-sfdx-auth-url`.",
            ))
        })
    }
}

/// Names the chain of rotated tokens that begins with an `sfdx_url`'s, without revealing it.
pub fn lineage(auth: &Auth) -> Option<String> {
    let Auth::SfdxUrl(url) = auth else { return None };
    let first = SfdxUrl::parse(url.expose()).ok()?.refresh_token;
    Some(hex::encode(&digest::digest(&digest::SHA256, first.as_bytes()).as_ref()[..16]))
}

/// Asks for a token. `rotated` replaces the refresh token of an `sfdx_url`.
pub async fn request(
    http: &reqwest::Client,
    org_url: &Url,
    auth: &Auth,
    rotated: Option<&str>,
    now: Time,
) -> Result<Response, Refusal> {
    let assertion;
    let mut form = match auth {
        Auth::ClientCredentials { client_id, client_secret } => vec![
            ("grant_type", "client_credentials"),
            ("client_id", client_id.as_str()),
            ("client_secret", client_secret.expose()),
        ],
        Auth::Jwt { client_id, username, private_key, audience } => {
            let audience = audience.as_deref().unwrap_or(usual_audience(org_url));
            let expires = (now + ASSERTION_LIFE).millis() / 1000;
            let claims = json!({"iss": client_id, "sub": username, "aud": audience, "exp": expires});
            assertion = sign(&claims, private_key.expose())?;
            vec![("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)]
        }
        Auth::SfdxUrl(url) => {
            let url = SfdxUrl::parse(url.expose())?;
            vec![
                ("grant_type", "refresh_token"),
                ("refresh_token", rotated.unwrap_or(url.refresh_token)),
                ("client_id", url.client_id),
                ("client_secret", url.client_secret),
            ]
        }
    };
    form.retain(|(_, value)| !value.is_empty());
    let endpoint = org_url.join("/services/oauth2/token").expect("an HTTP URL takes a path");
    let sent = http.post(endpoint).form(&form).timeout(TIMEOUT).send().await;
    sent.map_err(|error| unreachable_org(org_url, &net::describe(error)))
}

fn usual_audience(org_url: &Url) -> &'static str {
    let host = org_url.host_str().unwrap_or_default();
    let is_sandbox = [".sandbox.", ".scratch.", "--"].iter().any(|mark| host.contains(mark));
    match is_sandbox || host == "test.salesforce.com" {
        true => "https://test.salesforce.com",
        false => "https://login.salesforce.com",
    }
}

fn sign(claims: &serde_json::Value, pem: &str) -> Result<String, Refusal> {
    let signed = EncodingKey::from_rsa_pem(pem.as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), claims, &key));
    signed.map_err(|error| {
        Policy::Blocked.because(Fault::new(
            "salesforce.login.private_key",
            format!("private_key cannot sign: {error}"),
            "Give an RSA key of 2,048 bits or more, as PEM and without a passphrase.",
        ))
    })
}

/// Reads the answer to [`request`]: the token, and the next refresh token if the org rotates them.
pub async fn read(org_url: &Url, response: Response) -> Result<(Token, Option<String>), Refusal> {
    #[derive(Deserialize)]
    struct Granted {
        access_token: String,
        instance_url: Url,
        id: String,
        refresh_token: Option<String>,
    }
    #[derive(Deserialize)]
    struct Denied {
        error: String,
        #[serde(default)]
        error_description: String,
    }

    let status = response.status();
    // Salesforce has 406 and 420 for passing faults.
    if status.is_server_error() || matches!(status.as_u16(), 406 | 408 | 420 | 429) {
        return Err(unreachable_org(org_url, &format!("it answered {status}")));
    }
    let body = net::read_limited(response, MAX_REPLY_BYTES).await;
    let body = body.map_err(|error| unreachable_org(org_url, &error.to_string()))?;
    if let Ok(Denied { error, error_description }) = serde_json::from_slice(&body) {
        return Err(denial(&error, &error_description));
    }
    let granted = serde_json::from_slice(&body).ok().and_then(|granted: Granted| {
        let mut ids = granted.id.rsplit('/').map(full_record_id);
        let (user_id, org_id) = (ids.next()??, ids.next()??);
        let is_private = granted.instance_url.scheme() == "https" || org_url.scheme() == "http";
        let is_usable = is_private && granted.access_token.bytes().all(|byte| byte.is_ascii_graphic());
        let token =
            Token { access: granted.access_token, instance_url: granted.instance_url, org_id, user_id };
        is_usable.then_some((token, granted.refresh_token))
    });
    granted.ok_or_else(|| not_an_org(org_url, status))
}

fn unreachable_org(org_url: &Url, cause: &str) -> Refusal {
    Policy::Retry.because(Fault::new(
        "salesforce.login.unreachable",
        format!("Cannot log in at {}: {cause}", org_url.origin().ascii_serialization()),
        "The relay keeps trying. If this lasts, check the org's url, the network, HTTPS_PROXY and SSL_CERT_FILE.",
    ))
}

fn not_an_org(org_url: &Url, status: StatusCode) -> Refusal {
    Policy::Blocked.because(Fault::new(
        "salesforce.login.not_an_org",
        format!(
            "{} answered the login with {status} and no usable token",
            org_url.origin().ascii_serialization()
        ),
        "Set url to the org's current My Domain, such as https://acme.my.salesforce.com.",
    ))
}

fn denial(error: &str, description: &str) -> Refusal {
    const CODE: &str = "salesforce.login.denied";
    let message = format!("Salesforce refused the login: {error}: {}", description.trim_end_matches('.'));
    let says = |words: &str| description.to_ascii_lowercase().contains(words);
    if says("rate exceeded") {
        let remedy = "The user has passed 3,600 logins in an hour, and is locked out for the next. \
                      Give the relay a user of its own.";
        return Policy::StayAway.because(Fault::new("salesforce.login.rate", message, remedy));
    }
    let remedy = match error {
        "invalid_client_id" => {
            "Set client_id to the app's consumer key. A new app takes some minutes to work."
        }
        "invalid_client" => {
            "Check the app's consumer secret or, for jwt, that its certificate matches private_key."
        }
        "oauth_flow_disabled" | "unsupported_grant_type" => {
            "Enable the app, and this flow in its OAuth settings."
        }
        _ if says("not supported on this domain") => {
            "Set url to the org's My Domain. This flow does not work on login.salesforce.com or test.salesforce.com."
        }
        _ if says("no client credentials user") => "Choose a Run As user in the app's OAuth policies.",
        _ if says("approved") => {
            "Set the app's Permitted Users to admin-approved, and add the user's profile or permission set."
        }
        _ if says("audience") => {
            "Set audience to https://login.salesforce.com, or for a sandbox to https://test.salesforce.com."
        }
        _ if says("expired access/refresh token") => {
            "The refresh token has expired, was revoked, or was also used elsewhere. \
             Log in again with the Salesforce CLI, and give the new sfdx_url to this relay alone."
        }
        _ if says("ip restricted") => {
            "Allow the relay's address in the user's profile, or relax the app's IP policy."
        }
        _ => "Check the credentials, that the user is active, and the user's Login History in Setup.",
    };
    Policy::Blocked.because(Fault::new(CODE, message, remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_cli_s_url_as_people_save_it() {
        let url = SfdxUrl::parse(" force://PlatformCLI::5Aep.x==@acme.my.salesforce.com\r\n").unwrap();
        assert_eq!((url.client_id, url.client_secret, url.refresh_token), ("PlatformCLI", "", "5Aep.x=="));
        for broken in ["force://PlatformCLI::undefined@acme", "force://id:secret@acme", "force://id:s:token"]
        {
            assert!(SfdxUrl::parse(broken).is_err(), "{broken}");
        }
    }

    #[test]
    fn a_sandbox_has_its_own_audience() {
        let of = |url: &str| usual_audience(&url.parse().unwrap());
        assert_eq!(of("https://acme.my.salesforce.com"), "https://login.salesforce.com");
        assert_eq!(of("https://acme-dev-ed.develop.my.salesforce.com"), "https://login.salesforce.com");
        assert_eq!(of("https://acme--uat.sandbox.my.salesforce.com"), "https://test.salesforce.com");
        assert_eq!(of("https://power-ruby-12.scratch.my.salesforce.com"), "https://test.salesforce.com");
    }
}
