//! A partner's own events, each as it would receive it.

use std::{collections::BTreeSet, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{faults, own, sound_share};
use crate::{
    admin::{
        api::{
            CloudEvent, DeadLetterPage, Leg, ListDeadLetters,
            trace::{LegState, legs, names},
        },
        operation::{Call, Operation, not_leading},
    },
    delivery::Plan,
    event::{Event, Offset, Result, Time},
    journal::{Cursor, Fate, Journal, RELAY},
    share::Share,
};

/// Of settled events, and again of waiting ones.
const MOST_LISTED: usize = 50;
/// How many events, or rows of the log, are looked through for those.
const MOST_SEARCHED: usize = 2000;

/// The caller's next events in line and its latest deliveries, or those with one ID.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalDeliveries {
    /// An event ID, or a record ID of 15 or 18 characters.
    pub id: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PartnerDeliveries {
    /// Newest first.
    pub deliveries: Vec<PartnerDelivery>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PartnerDelivery {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub arrived: Time,
    pub event: CloudEvent,
    pub outcome: Leg,
}

impl Operation for PortalDeliveries {
    const PATH: &'static str = "/api/portal/deliveries";
    type Output = PartnerDeliveries;

    async fn run(self, call: &Call) -> Result<PartnerDeliveries> {
        let (name, leader, share) = (own(call), call.leader()?, sound_share(call).await?);
        let journal = &leader.journal;
        let cursor = journal.get::<Cursor>(RELAY, &name).await?.ok_or_else(not_leading)?;
        let plan = journal.get::<Plan>(RELAY, &name).await?.unwrap_or_default();
        let mut events = Vec::new();
        if let Some(id) = &self.id {
            for spelling in names(id) {
                events.extend(journal.find(&spelling, 4 * MOST_LISTED).await?);
            }
        } else {
            events = settled(journal, &name).await?;
            events.extend(waiting(journal, &share, cursor.through).await?);
        }
        events.sort_by_key(|event| event.offset());
        events.dedup_by_key(|event| event.offset());

        let mut entitled = Vec::new();
        for run in events.chunk_by(|a, b| plan.share_at(a.offset()) == plan.share_at(b.offset())) {
            if let Some(settings) = plan.share_at(run[0].offset()) {
                let then = share.under(settings)?;
                let view =
                    |event: &Arc<Event>| Some((event.clone(), share.view_again(&then, event).event()?));
                entitled.extend(run.iter().filter_map(view));
            }
        }
        let (originals, shown): (Vec<_>, Vec<_>) = entitled.into_iter().unzip();
        let legs = legs(&leader, name, cursor, &originals).await?;
        let deliveries = shown.into_iter().zip(legs).rev().filter_map(|(event, leg)| {
            let (id, event_type) = (event.id.clone(), event.class.event_type.clone());
            let (outcome, arrived) = (for_partner(leg)?, event.recorded);
            Some(PartnerDelivery { id, event_type, arrived, event: (&*event).into(), outcome })
        });
        Ok(PartnerDeliveries { deliveries: deliveries.collect() })
    }
}

fn for_partner(mut leg: Leg) -> Option<Leg> {
    leg.settlements.retain(|settlement| settlement.state != LegState::Withheld);
    leg.problem = leg.problem.as_ref().map(faults::cause);
    matches!(leg.state, LegState::Delivered | LegState::Pending | LegState::DeadLettered).then_some(leg)
}

/// The newest events that were sent to it, as far as the journal still holds them.
async fn settled(journal: &Journal, name: &str) -> Result<Vec<Arc<Event>>> {
    let log = journal.last_deliveries(name, 4 * MOST_LISTED).await?;
    let sent = log.iter().filter(|delivery| delivery.fate != Fate::Withheld).map(|delivery| delivery.offset);
    let mut events = Vec::new();
    for offset in BTreeSet::from_iter(sent).into_iter().rev().take(MOST_LISTED) {
        let found = journal.read_after(offset.previous(), 1).await?.pop();
        events.extend(found.filter(|event| event.offset() == offset));
    }
    Ok(events)
}

async fn waiting(journal: &Journal, share: &Share, after: Offset) -> Result<Vec<Arc<Event>>> {
    let page = journal.read_after(after, MOST_SEARCHED).await?;
    Ok(page.into_iter().filter(|event| share.view(event).event().is_some()).take(MOST_LISTED).collect())
}

/// A page of the caller's dead letters, oldest first.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalDeadLetters {
    /// The `next` of the page before.
    pub after: Option<Offset>,
}

impl Operation for PortalDeadLetters {
    const PATH: &'static str = "/api/portal/dead-letters";
    type Output = DeadLetterPage;

    async fn run(self, call: &Call) -> Result<DeadLetterPage> {
        sound_share(call).await?;
        let list = |after| ListDeadLetters { destination: own(call), after }.run(call);
        let mut page = list(self.after).await?;
        page.dead_letters.iter_mut().for_each(|letter| letter.reason = faults::cause(&letter.reason));
        // The operator's `next` may point at a withheld letter, or be there only because of one.
        let has_more = page.next.is_some() && !list(page.next).await?.dead_letters.is_empty();
        page.next = page.dead_letters.last().map(|letter| letter.offset).filter(|_| has_more);
        Ok(page)
    }
}
