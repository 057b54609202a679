//! Tokens for SASL OAUTHBEARER.

use aws_config::Region;
use aws_credential_types::provider::SharedCredentialsProvider;
use rdkafka::client::OAuthToken;

use crate::{
    config,
    destination::{Obstacle, aws, oauth::Tokens},
    event::{Fault, Result, Time, causes},
    net::Tls,
};

pub enum Login {
    OAuth(Box<Tokens>),
    MskIam { region: String },
}

impl Login {
    pub fn new(settings: &config::Kafka) -> Result<Option<Self>> {
        Ok(match &settings.oauth {
            Some(oauth) => Some(Self::OAuth(Box::new(Tokens::new(oauth, Tls::default())?))),
            None => settings.msk_iam.as_ref().map(|msk| Self::MskIam { region: msk.region.clone() }),
        })
    }

    /// A new token. librdkafka asks again before it expires.
    pub async fn token(&self) -> Result<OAuthToken> {
        match self {
            Self::OAuth(tokens) => {
                let token = tokens.fetch().await.map_err(Obstacle::fault)?;
                Ok(bearer(token.value.expose().to_owned(), (Time::now() + token.lifetime).millis()))
            }
            Self::MskIam { region } => {
                let sdk = aws::loader(Some(region), None).load().await;
                msk_token(region, sdk.credentials_provider().expect("the SDK has a default chain")).await
            }
        }
    }
}

async fn msk_token(region: &str, credentials: SharedCredentialsProvider) -> Result<OAuthToken> {
    let region = Region::new(region.to_owned());
    let signed =
        aws_msk_iam_sasl_signer::generate_auth_token_from_credentials_provider(region, credentials).await;
    signed.map(|(token, expires)| bearer(token, expires)).map_err(|error| {
        let message = format!("cannot sign an MSK token: {}", causes(&error));
        Fault::new("kafka.login", message, "Give the relay AWS credentials.")
    })
}

fn bearer(token: String, expires_millis: i64) -> OAuthToken {
    OAuthToken { token, principal_name: "sfrelay".to_owned(), lifetime_ms: expires_millis }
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
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&token.token).unwrap()).unwrap();
        assert!(
            url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect"),
            "{url}"
        );
        assert!(url.contains("X-Amz-Credential=AKID") && url.contains("X-Amz-Signature="), "{url}");
        assert!((800_000..=900_000).contains(&(token.lifetime_ms - Time::now().millis())));
    }
}
