//! Values that are never printed, and where they come from.

use std::{borrow::Cow, env, fmt, sync::Arc};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use url::Url;

use super::{read_file, reader::Setting, schema::Source};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Secret(Arc<str>);

/// A URL whose path, query or user may be a secret. It prints as its origin.
#[derive(Clone, PartialEq)]
pub struct SecretUrl(pub(super) Url);

impl Secret {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

impl JsonSchema for Secret {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Source>()
    }
}

impl SecretUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }
}

impl fmt::Display for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Setting<'_> {
    pub fn secret(&self) -> Option<Secret> {
        self.sourced_text().map(Secret::new)
    }

    /// Text that is written in place, or as `{env: NAME}` or `{file: PATH}`.
    pub fn sourced_text(&self) -> Option<String> {
        if !self.is_table() {
            let text = self.text()?;
            if text.starts_with("${") && text.ends_with('}') {
                self.problem("`${NAME}` is not expanded. Write {env: NAME}");
            }
            return Some(text);
        }
        let read = match self.entries().as_slice() {
            [(key, name)] if key.eq_ignore_ascii_case("env") => variable(&name.required().text()?),
            [(key, path)] if key.eq_ignore_ascii_case("file") => self.file(&path.required().text()?),
            _ => Err("must be text, {env: NAME} or {file: PATH}".to_owned()),
        };
        self.accept(read)
    }

    pub fn certificates(&self) -> Option<Secret> {
        self.pem("a certificate", |pem| CertificateDer::from_pem_slice(pem).is_ok())
    }

    pub fn private_key(&self) -> Option<Secret> {
        self.pem("an unencrypted private key", |pem| PrivateKeyDer::from_pem_slice(pem).is_ok())
    }

    /// PEM from any source, where one line written in place is a path.
    fn pem(&self, what: &str, is_valid: impl Fn(&[u8]) -> bool) -> Option<Secret> {
        let mut text = self.sourced_text()?;
        if !self.is_table() && !text.contains("-----") && !text.contains('\n') && text.len() < 256 {
            text = self.accept(self.file(&text))?;
        }
        if !is_valid(text.as_bytes()) {
            self.problem(format!("does not hold {what} as PEM, which starts with -----BEGIN"));
        }
        Some(Secret::new(text))
    }

    fn file(&self, path: &str) -> Result<String, String> {
        let path = self.resolve(path);
        let text = read_file(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        trimmed(&text).ok_or_else(|| format!("{} is empty", path.display()))
    }
}

fn variable(name: &str) -> Result<String, String> {
    match env::var(name) {
        Ok(text) => trimmed(&text).ok_or_else(|| format!("the environment variable {name} is empty")),
        Err(env::VarError::NotPresent) => Err(format!("the environment variable {name} is not set")),
        Err(env::VarError::NotUnicode(_)) => Err(format!("the environment variable {name} is not UTF-8")),
    }
}

fn trimmed(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
