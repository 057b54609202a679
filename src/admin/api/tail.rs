//! Reading the journal as it grows.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CloudEvent;
use crate::{
    admin::{
        names::find_topic,
        operation::{Call, Operation},
    },
    event::{Offset, Result, Time},
    share::Share,
};

const PAGE: usize = 500;
/// Short, since a waiting call keeps the journal open.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A page of journaled events. Without `after` or `since` it starts at the newest. At the end of the
/// journal it waits a moment for more.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tail {
    /// The `next` of the page before.
    pub after: Option<Offset>,
    pub since: Option<Time>,
    pub topic: Option<String>,
    /// Shows events as this destination gets them.
    pub destination: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TailPage {
    pub events: Vec<CloudEvent>,
    pub next: Offset,
    /// The newest event in the journal.
    pub head: Offset,
}

impl Operation for Tail {
    const PATH: &'static str = "/api/tail";
    type Output = TailPage;

    async fn run(self, call: &Call) -> Result<TailPage> {
        let journal = call.leader()?.journal;
        let share = self
            .destination
            .as_ref()
            .map(|name| Share::of(name, &call.destination(name)?.route.destination))
            .transpose()?;
        let topic = match &self.topic {
            Some(typed) => {
                // A topic may have left the configuration, or not have been reached yet.
                let (config, stored) = (call.config(), journal.topics().await?);
                let configured = config.orgs.values().flat_map(|org| &org.topics).map(|topic| &topic.name);
                Some(find_topic(typed, stored.iter().map(|topic| &topic.name).chain(configured))?.to_owned())
            }
            None => None,
        };
        let after = match (self.after, self.since) {
            (Some(after), _) => {
                let mut heads = journal.heads();
                tokio::time::timeout(LONGEST_WAIT, heads.wait_for(|head| head.last > after)).await.ok();
                after.min(journal.head().last)
            }
            (None, Some(since)) => journal.offset_before(since).await?,
            (None, None) => journal.head().last,
        };
        let page = journal.read_after(after, PAGE).await?;
        let next = page.last().map_or(after.max(journal.head().first.previous()), |event| event.offset());
        let events = page
            .into_iter()
            .filter(|event| {
                topic.as_ref().is_none_or(|topic| topic.eq_ignore_ascii_case(&event.class.topic.name))
            })
            .filter_map(|event| {
                share.as_ref().map_or(Some(event.clone()), |share| share.view(&event).event())
            });
        Ok(TailPage {
            events: events.map(|event| (&*event).into()).collect(),
            next,
            head: journal.head().last,
        })
    }
}
