//! The headers that Standard Webhooks specifies.

use std::borrow::Cow;

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};

pub struct Signer {
    keys: Vec<hmac::Key>,
}

impl Signer {
    pub fn new(keys: impl Iterator<Item = Vec<u8>>) -> Self {
        Self { keys: keys.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key)).collect() }
    }

    /// One signature for each key, so that a partner can hold the old secret or the new.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let signatures = self.keys.iter().map(|key| {
            let mut context = hmac::Context::with_key(key);
            for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
                context.update(part);
            }
            format!("v1,{}", BASE64_STANDARD.encode(context.sign()))
        });
        signatures.collect::<Vec<_>>().join(" ")
    }
}

/// The event's ID. A publisher may choose any text for it, so one that a header cannot hold is hashed.
pub fn webhook_id(event_id: &str) -> Cow<'_, str> {
    if event_id.len() <= 128 && event_id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'.') {
        event_id.into()
    } else {
        hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, event_id.as_bytes())).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_specifications_example() {
        let key = BASE64_STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signer = Signer::new([key].into_iter());
        let signature = signer.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
