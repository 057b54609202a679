//! Tokens for SASL OAUTHBEARER.
//!
//! They are handed to each client, since rdkafka's callback for them never runs for an admin client,
//! and cannot carry the extensions that Confluent Cloud needs.

use std::{
    ffi::{CString, NulError, c_char},
    sync::Arc,
    time::Duration,
};

use aws_config::Region;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_msk_iam_sasl_signer::generate_auth_token_from_credentials_provider;
use parking_lot::Mutex;
use rdkafka::{ClientContext, bindings::rd_kafka_oauthbearer_set_token, client::Client, error::IsError};

use crate::{
    config::{self, Secret},
    destination::{
        Obstacle, aws,
        oauth::{Token, Tokens},
    },
    event::{Fault, Result, Time, causes},
    net::Tls,
};

/// The signer sets no deadline of its own.
const AWS_PATIENCE: Duration = Duration::from_secs(30);

pub struct Login {
    issuer: Arc<Issuer>,
    /// Names and values by turns.
    extensions: Vec<String>,
    /// With when to renew it, and when it expires.
    cached: Mutex<Option<(Secret, Time, Time)>>,
}

enum Issuer {
    OAuth(Box<Tokens>),
    MskIam { region: String },
}

impl Login {
    pub fn new(settings: &config::Kafka) -> Result<Option<Self>> {
        let issuer = match (&settings.oauth, &settings.msk_iam) {
            (Some(oauth), _) => Issuer::OAuth(Box::new(Tokens::new(oauth, Tls::default())?)),
            (_, Some(msk)) => Issuer::MskIam { region: msk.region.clone() },
            _ => return Ok(None),
        };
        let extensions = settings.properties.get(config::Kafka::OAUTH_EXTENSIONS).into_iter();
        let extensions =
            extensions.flat_map(|list| list.expose().split(',')).flat_map(|pair| pair.splitn(2, '='));
        let extensions = extensions.map(|word| word.trim().to_owned()).collect();
        Ok(Some(Self { issuer: Arc::new(issuer), extensions, cached: Mutex::default() }))
    }

    /// Gives `client` a token, and returns when it will need another.
    pub fn authorize(&self, client: &Client<impl ClientContext>) -> Result<Time, Obstacle> {
        let cached = self.cached.lock().clone().filter(|(_, renew, _)| Time::now() < *renew);
        let (token, renew, expires) = match cached {
            Some(token) => token,
            None => {
                let Token { value, lifetime } = self.fetch()?;
                let now = Time::now();
                self.cached.lock().insert((value, now + lifetime * 4 / 5, now + lifetime)).clone()
            }
        };
        match set_token(client, token.expose(), expires, &self.extensions) {
            Ok(true) => Ok(renew),
            _ => Err(refused(
                "librdkafka does not take the token".to_owned(),
                "Check `security.protocol`, `sasl.mechanism` and `sasl.oauthbearer.extensions` under `properties`.",
            )),
        }
    }

    /// After a refusal, which the next token may not meet.
    pub fn forget(&self) {
        *self.cached.lock() = None;
    }

    fn fetch(&self) -> Result<Token, Obstacle> {
        let issuer = self.issuer.clone();
        let fetching = tokio::spawn(async move {
            match &*issuer {
                Issuer::OAuth(tokens) => tokens.fetch().await,
                Issuer::MskIam { region } => {
                    let sdk = aws::loader(Some(region), None).load().await;
                    let token =
                        msk_token(region, sdk.credentials_provider().expect("the SDK has a default chain"));
                    tokio::time::timeout(AWS_PATIENCE, token).await.unwrap_or_else(|_| {
                        Err(refused(
                            format!("AWS gave no credentials within {} s", AWS_PATIENCE.as_secs()),
                            "Check what supplies them, such as a `credential_process`.",
                        ))
                    })
                }
            }
        });
        futures::executor::block_on(fetching)
            .unwrap_or_else(|stop| Err(refused(stop.to_string(), "Start the relay.")))
    }
}

async fn msk_token(region: &str, credentials: SharedCredentialsProvider) -> Result<Token, Obstacle> {
    match generate_auth_token_from_credentials_provider(Region::new(region.to_owned()), credentials).await {
        Ok((token, expires)) => {
            let lifetime = Time::from_millis(expires).unwrap_or_default().since(Time::now());
            Ok(Token { value: Secret::new(token), lifetime })
        }
        Err(error) => Err(refused(
            causes(&error),
            "Give the relay AWS credentials, such as a role for its service account.",
        )),
    }
}

fn refused(cause: String, remedy: &str) -> Obstacle {
    Obstacle::Misconfigured(Fault::new("kafka.login", format!("cannot log in to Kafka: {cause}"), remedy))
}

/// Returns whether librdkafka took it.
#[expect(unsafe_code, reason = "rdkafka has no safe way to set a token")]
fn set_token(
    client: &Client<impl ClientContext>,
    token: &str,
    expires: Time,
    extensions: &[String],
) -> Result<bool, NulError> {
    let token = CString::new(token)?;
    let extensions =
        extensions.iter().map(|word| CString::new(word.as_str())).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<_> = extensions.iter().map(|word| word.as_ptr()).collect();
    let mut reason: [c_char; 256] = [0; 256];
    // SAFETY: `client` keeps its handle alive, and the call may be made from any thread. The strings end
    // in NUL and outlive the call, which copies them. Each buffer is passed with its own length.
    let code = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            expires.millis(),
            c"sfrelay".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            reason.as_mut_ptr(),
            reason.len(),
        )
    };
    Ok(!code.is_error())
}

#[cfg(test)]
mod tests {
    use aws_credential_types::Credentials;
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

    use super::*;

    #[tokio::test]
    async fn an_msk_token_is_a_signed_url_that_expires_in_fifteen_minutes() {
        let credentials = SharedCredentialsProvider::new(Credentials::new("AKID", "key", None, None, "test"));
        let token = msk_token("eu-west-1", credentials).await.unwrap();
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.value.expose()).unwrap()).unwrap();
        assert!(
            url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect"),
            "{url}"
        );
        assert!(url.contains("X-Amz-Credential=AKID") && url.contains("X-Amz-Signature="), "{url}");
        assert!((800..=900).contains(&token.lifetime.as_secs()));
    }
}
