//! The one login that all of an org's tasks share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use async_trait::async_trait;
use http::{HeaderMap, header::DATE};
use tokio::{
    sync::{Mutex, Notify},
    time::Instant,
};
use url::Url;

use super::{Policy, Refusal, Token, oauth};
use crate::{
    config::{self, Auth},
    event::{Backoff, Result, Time},
    net,
};

/// A token that lasted this long was good, so its end is no sign of a login loop.
const PROVEN_AFTER: Duration = Duration::from_mins(1);
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// What a session needs from durable storage.
#[async_trait]
pub trait Custody: Send + Sync {
    /// Fails unless this process is the one that may log in.
    fn check_lease(&self) -> Result<()>;

    /// The newest token of a chain of rotations.
    async fn refresh_token(&self, lineage: &str) -> Result<Option<String>>;

    /// Returns once the token is durable.
    async fn keep_refresh_token(&self, lineage: &str, token: &str) -> Result<()>;

    /// Fails if what is stored belongs to another org.
    async fn admit(&self, org_id: &str) -> Result<(), Refusal>;
}

/// Clones share the login.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    url: Url,
    http: reqwest::Client,
    custody: Box<dyn Custody>,
    /// Apart from `login`, so that a reload never waits for a login under way.
    auth: parking_lot::Mutex<Auth>,
    login: Arc<Mutex<Login>>,
    /// The newest token, for [`Session::rejected`], which does not wait for a login under way.
    newest: parking_lot::Mutex<Option<Arc<Grant>>>,
    renewed: Notify,
    /// Salesforce's time at an instant. Our own wall clock may be set at any moment, so it plays no part.
    clock: parking_lot::Mutex<Option<(Time, Instant)>>,
}

struct Grant {
    token: Arc<Token>,
    issued: Instant,
    is_rejected: AtomicBool,
    is_proven: AtomicBool,
}

struct Login {
    auth: Auth,
    last: Option<Result<Arc<Grant>, Refusal>>,
    is_admitted: bool,
    /// A rotated refresh token that storage has not taken yet.
    unstored: Option<String>,
    not_before: Instant,
    waits: Backoff,
}

impl Login {
    fn new(auth: Auth) -> Self {
        let (not_before, waits) = (Instant::now(), Backoff::new(FIRST_WAIT, LONGEST_WAIT));
        Self { auth, last: None, is_admitted: false, unstored: None, not_before, waits }
    }

    fn is_due(&self) -> bool {
        let is_wanted = match &self.last {
            Some(Ok(grant)) if self.is_admitted => grant.is_rejected.load(Relaxed),
            // The URL may lead to the right org again.
            Some(Ok(grant)) => grant.issued.elapsed() > LONGEST_WAIT,
            Some(Err(_)) | None => true,
        };
        is_wanted && Instant::now() >= self.not_before
    }
}

impl Session {
    pub fn new(org: &config::Org, custody: impl Custody + 'static) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            url: org.url.clone(),
            http: net::client()?,
            custody: Box::new(custody),
            auth: parking_lot::Mutex::new(org.auth.clone()),
            login: Arc::new(Mutex::new(Login::new(org.auth.clone()))),
            newest: parking_lot::Mutex::default(),
            renewed: Notify::new(),
            clock: parking_lot::Mutex::default(),
        })))
    }

    /// The present token. Between two logins, which are spaced out, it gives the outcome of the last.
    pub async fn token(&self) -> Result<Arc<Token>, Refusal> {
        let mut login = self.0.login.clone().lock_owned().await;
        if login.auth != *self.0.auth.lock() {
            *login = Login::new(self.0.auth.lock().clone());
        }
        if login.is_due() {
            // A task of its own: a caller that gives up must not drop a rotated refresh token.
            let session = self.clone();
            let renewal = tokio::spawn(async move {
                session.renew(&mut login).await;
                login
            });
            login = renewal.await.expect("a login neither panics nor is aborted");
        }
        let token = login.last.clone().expect("the first login is due at once")?.token.clone();
        if !login.is_admitted {
            self.0.custody.admit(&token.org_id).await?;
            login.is_admitted = true;
        }
        Ok(token)
    }

    /// Salesforce has refused `token`, so the next [`Self::token`] logs in, if nobody has since.
    pub fn rejected(&self, token: &Token) {
        if let Some(grant) = self.0.newest.lock().as_ref().filter(|grant| std::ptr::eq(&*grant.token, token))
            && !grant.is_rejected.swap(true, Relaxed)
        {
            grant.is_proven.store(grant.issued.elapsed() >= PROVEN_AFTER, Relaxed);
        }
    }

    /// The next call logs in with `auth`, if it is new. Open streams go on.
    pub fn use_credentials(&self, auth: &Auth) {
        if std::mem::replace(&mut *self.0.auth.lock(), auth.clone()) != *auth {
            self.0.renewed.notify_waiters();
        }
    }

    /// Waits before a retry, but no longer than until there are new credentials or a failed login has healed.
    pub async fn pause(&self, wait: Duration) {
        tokio::time::timeout(wait, self.0.renewed.notified()).await.ok();
    }

    /// Waits for a login under way, if it may bring a refresh token that must be stored.
    pub async fn settle(&self) {
        if matches!(*self.0.auth.lock(), Auth::SfdxUrl(_)) {
            drop(self.0.login.lock().await);
        }
    }

    pub fn http(&self) -> &reqwest::Client {
        &self.0.http
    }

    /// Learns Salesforce's clock from a response.
    pub fn observe(&self, headers: &HeaderMap) {
        let date = headers.get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        if let Some(theirs) = date.and_then(|date| date.duration_since(UNIX_EPOCH).ok()) {
            *self.0.clock.lock() = Some((Time::default() + theirs, Instant::now()));
        }
    }

    /// Salesforce's clock. It runs up to a second behind, never ahead.
    pub fn now(&self) -> Time {
        self.0.clock.lock().map_or_else(Time::now, |(theirs, then)| theirs + then.elapsed())
    }

    async fn renew(&self, login: &mut Login) {
        if matches!(&login.last, Some(Ok(grant)) if grant.is_proven.load(Relaxed)) {
            login.waits.reset();
        }
        let outcome = self.log_in(login).await.map(|token| {
            tracing::info!(org_id = token.org_id, user_id = token.user_id, "Logged in to Salesforce");
            let (is_rejected, is_proven) = Default::default();
            Arc::new(Grant { token: Arc::new(token), issued: Instant::now(), is_rejected, is_proven })
        });
        let mut next_wait = || login.waits.next_wait();
        let wait = match (&login.last, &outcome) {
            // Anybody's first token may be revoked, so one more login comes without a wait.
            (None, Ok(_)) => Duration::ZERO,
            (_, Ok(_)) => next_wait(),
            (_, Err(refusal)) => refusal.policy.wait(next_wait()),
        };
        if matches!((&login.last, &outcome), (Some(Err(_)), Ok(_))) {
            self.0.renewed.notify_waiters();
        }
        *self.0.newest.lock() = outcome.clone().ok();
        (login.last, login.is_admitted, login.not_before) = (Some(outcome), false, Instant::now() + wait);
    }

    async fn log_in(&self, login: &mut Login) -> Result<Token, Refusal> {
        let Shared { url, http, custody, .. } = &*self.0;
        custody.check_lease()?;
        let lineage = oauth::lineage(&login.auth);
        let mut rotated = None;
        if let Some(lineage) = &lineage {
            self.store(lineage, &mut login.unstored).await?;
            rotated = custody.refresh_token(lineage).await?;
        }
        let response = oauth::request(http, url, &login.auth, rotated.as_deref(), self.now()).await?;
        self.observe(response.headers());
        let (token, next) = oauth::read(url, response).await?;
        if let Some(lineage) = &lineage {
            login.unstored = next;
            self.store(lineage, &mut login.unstored).await?;
        }
        Ok(token)
    }

    async fn store(&self, lineage: &str, unstored: &mut Option<String>) -> Result<(), Refusal> {
        if let Some(token) = unstored {
            let kept = self.0.custody.keep_refresh_token(lineage, token).await;
            kept.map_err(|fault| Policy::Retry.because(fault))?;
        }
        *unstored = None;
        Ok(())
    }
}
