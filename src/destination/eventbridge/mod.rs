//! Puts events on a classic Amazon EventBridge bus.

mod verdict;

use std::{slice, sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_config::sts::AssumeRoleProvider;
use aws_credential_types::Credentials;
use aws_sdk_eventbridge::{Client, primitives::DateTime, types::PutEventsRequestEntry as Entry};
use tokio::{sync::Mutex, time::Instant};

use super::{Destination, Limits, Obstacle, Outcome, aws};
use crate::{
    config,
    event::{Event, Fault, Result},
};

const CALL_ENTRIES: usize = 10;
/// The entries of one call stay under this together.
const CALL_BYTES: usize = 1 << 20;
/// How long the bus is taken to exist after it was last seen.
const BUS_SEEN: Duration = Duration::from_secs(5);
/// A failure to see it answers every caller for this long, so that concurrent sends make one request.
const BUS_UNSEEN: Duration = Duration::from_millis(500);
/// A client is kept at least this long, so that concurrent refusals make one new client.
const CLIENT_KEPT: Duration = Duration::from_secs(1);

pub struct EventBridge {
    settings: config::EventBridge,
    credentials: Option<Credentials>,
    /// With when it was made.
    client: Mutex<Option<(Client, Instant)>>,
    /// The last look at the bus, and when to look again.
    sighting: Mutex<Option<(Result<(), Obstacle>, Instant)>>,
}

impl EventBridge {
    /// Without `credentials`, the SDK's usual chain finds them.
    pub fn new(settings: &config::EventBridge, credentials: Option<Credentials>) -> Self {
        Self { settings: settings.clone(), credentials, client: Mutex::default(), sighting: Mutex::default() }
    }

    /// The client, once the bus is known to exist. PutEvents itself succeeds for a bus that does not.
    async fn ready(&self) -> Result<Client, Obstacle> {
        let client = self.client().await?;
        if !self.settings.verify_bus {
            return Ok(client);
        }
        let mut sighting = self.sighting.lock().await;
        if let Some((seen, until)) = &*sighting
            && Instant::now() < *until
        {
            return seen.clone().map(|()| client);
        }
        let seen = self.describe(&client).await.map(drop);
        *sighting = Some((seen.clone(), Instant::now() + if seen.is_ok() { BUS_SEEN } else { BUS_UNSEEN }));
        seen.map(|()| client)
    }

    async fn client(&self) -> Result<Client, Obstacle> {
        let mut slot = self.client.lock().await;
        Ok(match &*slot {
            Some((client, _)) => client.clone(),
            None => slot.insert((Box::pin(self.connect()).await?, Instant::now())).0.clone(),
        })
    }

    /// The SDK reads a profile once and keeps credentials that AWS refuses, so only a new client finds mended ones.
    async fn forget_client(&self) {
        self.client.lock().await.take_if(|(_, made)| made.elapsed() >= CLIENT_KEPT);
    }

    async fn connect(&self) -> Result<Client, Obstacle> {
        let config::EventBridge { region, endpoint_url, role_arn, external_id, .. } = &self.settings;
        let endpoint = endpoint_url.as_ref().map(|url| url.as_str().trim_end_matches('/'));
        let mut loader = aws::loader(region.as_deref(), endpoint_url.as_ref());
        if let Some(credentials) = &self.credentials {
            loader = loader.credentials_provider(credentials.clone());
        }
        // An emulator stands in for STS too. One of AWS's own endpoints serves EventBridge alone.
        if let Some(emulator) =
            endpoint.filter(|url| !url.contains(".amazonaws.") && !url.contains(".api.aws"))
        {
            loader = loader.endpoint_url(emulator);
        }
        let shared = loader.load().await;
        if shared.region().is_none() {
            let fault =
                Fault::new("eventbridge.no_region", "no AWS region is set", "Set `region`, or AWS_REGION.");
            return Err(Obstacle::Misconfigured(fault));
        }
        let mut own = aws_sdk_eventbridge::config::Builder::from(&shared);
        if let Some(endpoint) = endpoint {
            own = own.endpoint_url(endpoint);
        }
        if let Some(role_arn) = role_arn {
            let mut role = AssumeRoleProvider::builder(role_arn).session_name("sfrelay").configure(&shared);
            if let Some(external_id) = external_id {
                role = role.external_id(external_id);
            }
            own = own.credentials_provider(role.build().await);
        }
        Ok(Client::from_conf(own.build()))
    }

    /// The bus's ARN.
    async fn describe(&self, client: &Client) -> Result<String, Obstacle> {
        let bus = &self.settings.bus;
        match client.describe_event_bus().name(bus).send().await {
            Ok(found) => Ok(found.arn.unwrap_or_else(|| bus.clone())),
            Err(error) => Err(verdict::of_call(bus, &error)),
        }
    }

    fn entry(&self, event: &Event) -> Entry {
        Entry::builder()
            .event_bus_name(&self.settings.bus)
            .source(&event.class.topic.source)
            .detail_type(&event.class.event_type)
            .time(DateTime::from_millis(event.time.millis()))
            .detail(String::from_utf8(event.structured()).expect("JSON is UTF-8"))
            .build()
    }

    async fn put_all(&self, client: &Client, events: &[Arc<Event>]) -> Vec<Outcome> {
        let entries: Vec<_> = events.iter().map(|event| self.entry(event)).collect();
        let mut outcomes = Vec::with_capacity(entries.len());
        while let rest @ [_, ..] = &entries[outcomes.len()..] {
            let totals = rest.iter().take(CALL_ENTRIES).scan(0, |total, entry| {
                *total += size(entry);
                Some(*total)
            });
            let fitting = totals.take_while(|total| *total < CALL_BYTES).count();
            outcomes.extend(self.put(client, &rest[..fitting.max(1)]).await);
        }
        outcomes
    }

    async fn put(&self, client: &Client, entries: &[Entry]) -> Vec<Outcome> {
        if entries.iter().map(size).sum::<usize>() >= CALL_BYTES {
            return vec![verdict::too_large(None); entries.len()];
        }
        let outcome = match client.put_events().set_entries(Some(entries.to_vec())).send().await {
            Ok(answer) if answer.entries().len() == entries.len() => {
                return answer.entries().iter().map(verdict::of_entry).collect();
            }
            Ok(_) => Outcome::retry(Fault::new(
                "eventbridge.unavailable",
                "EventBridge did not answer for each entry",
                "The relay keeps trying. Check `endpoint_url`.",
            )),
            Err(error) => match verdict::complaint(&error) {
                Some(reason) if entries.len() == 1 => verdict::of_complaint(reason),
                // One entry can spoil a whole call, so find out which.
                Some(_) => {
                    let alone =
                        entries.iter().map(|entry| Box::pin(self.put(client, slice::from_ref(entry))));
                    return futures::future::join_all(alone).await.concat();
                }
                None => verdict::of_call(&self.settings.bus, &error).into(),
            },
        };
        vec![outcome; entries.len()]
    }
}

/// As AWS counts it, with 14 bytes for the time.
fn size(entry: &Entry) -> usize {
    14 + [entry.source(), entry.detail_type(), entry.detail()]
        .into_iter()
        .flatten()
        .map(str::len)
        .sum::<usize>()
}

#[async_trait]
impl Destination for EventBridge {
    fn limits(&self) -> Limits {
        Limits { batch_events: CALL_ENTRIES, batch_bytes: CALL_BYTES, concurrency: 32, ordered: false }
    }

    async fn check(&self) -> Result<String> {
        self.forget_client().await;
        let client = self.ready().await.map_err(Obstacle::fault)?;
        if self.settings.verify_bus {
            self.describe(&client).await.map_err(Obstacle::fault)
        } else {
            Ok(format!("{} was not tried, since `verify_bus` is off", self.settings.bus))
        }
    }

    async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome> {
        let outcomes = match self.ready().await {
            Ok(client) => self.put_all(&client, events).await,
            Err(obstacle) => vec![obstacle.into(); events.len()],
        };
        if outcomes.iter().any(|outcome| matches!(outcome, Outcome::Blocked(_))) {
            self.forget_client().await;
        }
        outcomes
    }
}
