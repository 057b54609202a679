//! How to reach the cluster, and what its clients last complained of.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    client::Client,
    config::RDKafkaLogLevel,
    consumer::ConsumerContext,
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
};

use super::{Wanted, faults, login::Login};
use crate::{
    config::{self, Share},
    destination::Obstacle,
    event::{Result, Time},
};

/// How long the cluster gets to answer a question.
pub const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Cluster {
    pub settings: Arc<config::Kafka>,
    pub transactional_id: String,
    /// Fills `{org}` for a ping, which has none.
    pub ping_org: String,
    login: Option<Arc<Login>>,
    /// A delivery report says only "timed out". The real cause reaches the error callback.
    trouble: Arc<Mutex<Option<Obstacle>>>,
}

/// Hears from a client's own threads.
pub struct Listener(Arc<Mutex<Option<Obstacle>>>);

impl Cluster {
    pub fn new(name: &str, settings: &config::Kafka, share: &Share) -> Result<Self> {
        Ok(Self {
            settings: Arc::new(settings.clone()),
            transactional_id: settings.transactional_id_for(name),
            ping_org: share.ping_org().to_owned(),
            login: Login::new(settings)?.map(Arc::new),
            trouble: Arc::default(),
        })
    }

    /// The same cluster, with troubles of its own.
    pub fn apart(&self) -> Self {
        Self { trouble: Arc::default(), ..self.clone() }
    }

    /// Gives `client` a token if the login takes one, and returns when it will need another.
    pub fn log_in(&self, client: &Client<impl ClientContext>) -> Result<Option<Time>, Obstacle> {
        self.login.as_ref().map(|login| login.authorize(client)).transpose()
    }

    /// Before a new client connects.
    pub fn start_afresh(&self) {
        if let (Some(Obstacle::Misconfigured(_)), Some(login)) = (self.trouble.lock().take(), &self.login) {
            login.forget();
        }
    }

    /// `defaults`, overridden by the user's properties.
    pub fn client_config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let brokers = self.settings.brokers.join(",");
        let common = [
            ("bootstrap.servers", brokers.as_str()),
            ("client.id", "sfrelay"),
            ("socket.keepalive.enable", "true"),
            ("socket.nagle.disable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
            // The built-in OpenSSL does not know where this system keeps its authorities.
            ("ssl.ca.location", "probe"),
            // The broker would create a topic without compaction or the chosen partitions.
            ("allow.auto.create.topics", "false"),
        ];
        let login = [("security.protocol", "sasl_ssl"), ("sasl.mechanism", "OAUTHBEARER")];
        let login = login.iter().filter(|_| self.login.is_some());
        let mut config = ClientConfig::new();
        for (key, value) in common.iter().chain(login).chain(defaults) {
            config.set(*key, *value);
        }
        for (key, value) in &self.settings.properties {
            config.set(main_name(key), value.expose());
        }
        config.remove(config::Kafka::OAUTH_EXTENSIONS);
        config
    }

    pub fn listener(&self) -> Listener {
        Listener(self.trouble.clone())
    }

    pub fn trouble(&self) -> Option<Obstacle> {
        self.trouble.lock().clone()
    }

    pub fn clear_trouble(&self) {
        *self.trouble.lock() = None;
    }

    /// The best explanation for an error: its own, or else what the client has complained of.
    pub fn explain(&self, error: &KafkaError) -> Obstacle {
        faults::of_error(error).or_else(|| self.trouble()).unwrap_or_else(|| faults::unexplained(error))
    }

    /// Asks until there is an answer, a definite refusal, or no more time. `ask` gets each try's timeout.
    pub fn insist<T>(
        &self,
        wanted: Wanted,
        mut ask: impl FnMut(Duration) -> KafkaResult<T>,
    ) -> Result<T, Obstacle> {
        let started = Instant::now();
        let mut timeout = Duration::from_millis(500);
        loop {
            let error = match ask(timeout) {
                Ok(answer) => {
                    self.clear_trouble();
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let obstacle = self.explain(&error);
            let is_hopeless = matches!(obstacle, Obstacle::Misconfigured(_)) || faults::is_fatal(&error);
            if is_hopeless || started.elapsed() > PATIENCE || !wanted() {
                return Err(obstacle);
            }
            std::thread::sleep(Duration::from_millis(20));
            timeout = (timeout * 2).min(PATIENCE / 2);
        }
    }
}

/// Two names for one property would be applied in no fixed order.
fn main_name(property: &str) -> &str {
    match property {
        "queue.buffering.max.ms" => "linger.ms",
        "compression.codec" => "compression.type",
        "sasl.mechanisms" => "sasl.mechanism",
        other => other,
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        if code == Code::PartitionEOF {
            return;
        }
        let mut trouble = self.0.lock();
        // "All brokers are down", or a lost connection, follows a refusal and says less.
        let is_refusal = |obstacle: &Obstacle| matches!(obstacle, Obstacle::Misconfigured(_));
        let new = faults::of_complaint(code, reason);
        if trouble
            .as_ref()
            .is_none_or(|old| is_refusal(&new) || !(is_refusal(old) || code == Code::AllBrokersDown))
        {
            *trouble = Some(new);
        }
    }
}

impl ConsumerContext for Listener {}
