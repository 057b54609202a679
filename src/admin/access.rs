//! Who may call: holders of a token, or without tokens, programs on this machine but no foreign web page.

use aws_lc_rs::{constant_time::verify_slices_are_equal, digest};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

use super::{Admin, operation::Refusal, portal};
use crate::{
    config::{Config, Secret},
    event::{Fault, Result},
    net,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    /// With its token's name.
    Operator(String),
    /// With its destination's name.
    Partner(String),
}

impl Caller {
    /// Its name for the log, if this part of the API is for it.
    pub fn admitted_to(&self, path: &str) -> Result<String> {
        match (self, path.starts_with(portal::PREFIX)) {
            (Self::Operator(name), false) => Ok(name.clone()),
            (Self::Partner(name), true) => Ok(format!("portal of {name}")),
            _ => Err(Fault::new(
                "admin.forbidden",
                "this token is not for this part of the API",
                "The portal takes a destination's portal_token, and all else an admin token.",
            )),
        }
    }
}

pub async fn guard(State(admin): State<Admin>, mut request: Request, next: Next) -> Response {
    let caller = identify(&admin.config.borrow(), request.headers());
    let mut response = match caller {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(fault) => Refusal(fault).into_response(),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn identify(config: &Config, headers: &HeaderMap) -> Result<Caller> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    if config.admin.named_tokens().next().is_none() {
        // A foreign page shows in `Origin` or `Sec-Fetch-Site`; one that has rebound its name to this machine, in `Host`.
        let host = text("host").unwrap_or_default();
        let is_local = Url::parse(&format!("http://{host}")).is_ok_and(|url| net::is_loopback(&url))
            && text("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
            && text("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
        return is_local.then(|| Caller::Operator("local".to_owned())).ok_or_else(|| {
            let message =
                "without a token, the API answers only requests made on this machine, to a loopback address";
            Fault::new(
                "admin.forbidden",
                message,
                "Use http://127.0.0.1 or http://localhost, or set admin.token.",
            )
        });
    }

    let bearer = text("authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let offered = fingerprint(bearer.map_or("", |(_, token)| token.trim()));
    let matches = |token: &Secret| {
        bearer.is_some()
            && verify_slices_are_equal(fingerprint(token.expose()).as_ref(), offered.as_ref()).is_ok()
    };
    let operator = config
        .admin
        .named_tokens()
        .find(|(_, token)| matches(token))
        .map(|(name, _)| Caller::Operator(name.to_owned()));
    let partner = || {
        config
            .destinations
            .iter()
            .find(|(_, destination)| destination.portal_token.as_ref().is_some_and(matches))
    };
    operator.or_else(|| partner().map(|(name, _)| Caller::Partner(name.clone()))).ok_or_else(|| {
        Fault::new(
            "admin.unauthorized",
            "the token is missing or wrong",
            "Send it as `Authorization: Bearer TOKEN`. Commands take it from SFRELAY_TOKEN.",
        )
    })
}

/// Comparing digests hides the token's length too.
fn fingerprint(token: &str) -> digest::Digest {
    digest::digest(&digest::SHA256, token.as_bytes())
}
