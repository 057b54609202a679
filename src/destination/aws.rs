//! The AWS SDK's settings, for EventBridge and MSK.

use std::time::Duration;

use aws_config::{BehaviorVersion, ConfigLoader, Region, retry::RetryConfig, timeout::TimeoutConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use url::Url;

use crate::net;

/// The SDK's usual chain, without its retries: those are the delivery loop's.
///
/// Its own HTTP client heeds `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE`.
pub fn loader(region: Option<&str>, endpoint: Option<&Url>) -> ConfigLoader {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(10))
        .operation_timeout(Duration::from_secs(30));
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build());
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    if endpoint.is_some_and(|url| net::is_loopback(url) && net::proxy_url_for(url).is_none()) {
        let direct = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
        loader = loader.http_client(direct.build_https());
    }
    loader
}
