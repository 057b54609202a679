//! Access tokens and refresh tokens.

use std::collections::{HashMap, HashSet};

use uuid::Uuid;

use super::{
    Settings,
    clock::{Millis, millis},
};

/// How every JWT starts: base64 of `{"alg":"RS256"}`.
pub const JWT_PREFIX: &str = "eyJhbGciOiJSUzI1NiJ9.";

struct Session {
    org_id: String,
    used: Millis,
    refreshed: bool,
}

#[derive(Default)]
pub struct Sessions {
    open: HashMap<String, Session>,
    refresh_tokens: HashSet<String>,
    rotated_away: HashSet<String>,
    pub seen_jwt_ids: HashSet<String>,
}

impl Sessions {
    /// Starts a session and returns its access token.
    pub fn open(&mut self, settings: &Settings, now: Millis, refreshed: bool) -> String {
        let org_id = settings.org_id.clone();
        let secret = Uuid::new_v4().simple();
        let token = if settings.jwt_access_tokens {
            format!("{JWT_PREFIX}{secret}.c2ln")
        } else {
            format!("{org_id:.15}!{secret}")
        };
        self.open.insert(token.clone(), Session { org_id, used: now, refreshed });
        token
    }

    /// Whether `token` is good. Using it keeps it alive.
    pub fn touch(&mut self, token: &str, settings: &Settings, now: Millis) -> bool {
        let alive = self.open.get_mut(token).filter(|session| {
            session.org_id == settings.org_id && now - session.used <= millis(settings.session_timeout)
        });
        alive.map(|session| session.used = now).is_some()
    }

    pub fn revoke_access_tokens(&mut self) {
        self.open.clear();
    }

    pub fn revoke_refresh_tokens(&mut self) {
        self.refresh_tokens.clear();
        self.open.retain(|_, session| !session.refreshed);
    }

    pub fn issue_refresh_token(&mut self) -> String {
        let token = format!("5Aep{}==", Uuid::new_v4().simple());
        self.refresh_tokens.insert(token.clone());
        token
    }

    /// Whether `token` is good. One that was rotated away counts as stolen, and revokes the rest.
    pub fn accepts_refresh_token(&mut self, token: &str) -> bool {
        if self.rotated_away.contains(token) {
            self.revoke_refresh_tokens();
        }
        self.refresh_tokens.contains(token)
    }

    /// Replaces `token`, and ends the sessions that refreshing started.
    pub fn rotate(&mut self, token: &str) -> String {
        self.rotated_away.extend(self.refresh_tokens.take(token));
        self.open.retain(|_, session| !session.refreshed);
        self.issue_refresh_token()
    }
}
