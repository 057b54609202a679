//! Listing, retrying and discarding dead letters.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CloudEvent, Done, count};
use crate::{
    admin::{
        access::Caller,
        names::not_found,
        operation::{Call, Operation},
    },
    delivery::Job,
    event::{Fault, Offset, Result, Time},
    journal::{Commit, Cursor, DeadLetter, Journal, RELAY},
    share::Share,
};

const PAGE: usize = 100;

/// A page of a destination's dead letters, oldest first.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListDeadLetters {
    pub destination: String,
    /// The `next` of the page before.
    pub after: Option<Offset>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterPage {
    pub dead_letters: Vec<ListedDeadLetter>,
    /// Absent when no more follow.
    pub next: Option<Offset>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListedDeadLetter {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub offset: Offset,
    pub at: Time,
    pub attempts: u32,
    pub reason: Fault,
    /// The destination's last reply.
    pub reply: Option<String>,
    /// The filter could not judge it. A partner never sees these.
    pub withheld: bool,
    pub event: CloudEvent,
}

impl Operation for ListDeadLetters {
    const PATH: &'static str = "/api/dead-letters";
    type Output = DeadLetterPage;

    async fn run(self, call: &Call) -> Result<DeadLetterPage> {
        let (journal, share) = (journal_of(call, &self.destination).await?, partners_share(call)?);
        let mut page =
            DeadLetterPage { dead_letters: Vec::new(), next: Some(self.after.unwrap_or_default()) };
        while let Some(after) = page.next.filter(|_| page.dead_letters.is_empty()) {
            let letters = journal.dead_letters(&self.destination, after, PAGE).await?;
            page.next = letters.last().map(|letter| letter.event.offset());
            page.dead_letters.extend(
                letters.into_iter().filter_map(|letter| shown(letter, share.as_ref())).map(|letter| {
                    ListedDeadLetter {
                        id: letter.event.id.clone(),
                        event_type: letter.event.class.event_type.clone(),
                        offset: letter.event.offset(),
                        at: letter.at,
                        attempts: letter.attempts,
                        reason: letter.fault,
                        reply: letter.reply,
                        withheld: letter.withheld,
                        event: (&*letter.event).into(),
                    }
                }),
            );
        }
        if let Some(next) = page.next
            && journal.dead_letters(&self.destination, next, 1).await?.is_empty()
        {
            page.next = None;
        }
        Ok(page)
    }
}

/// Sends dead letters again. For a change, it sends the record as it is now.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryDeadLetters {
    pub destination: String,
    /// Event IDs. Without any, all.
    #[serde(default)]
    pub ids: Vec<String>,
}

impl Operation for RetryDeadLetters {
    const PATH: &'static str = "/api/dead-letters/retry";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        let handle = call.destination(&self.destination)?;
        let offsets = select(call, &self.destination, &self.ids).await?;
        let message = format!("Retrying {}.", count(offsets.len() as u64, "dead letter"));
        if let (Some(first), Some(&through)) = (offsets.first(), offsets.last()) {
            let (after, by_partner) = (first.previous(), matches!(call.caller, Caller::Partner(_)));
            let only = (!self.ids.is_empty()).then_some(offsets);
            handle.start(Job { after, through, by_partner, dead_letters: true, only }).await?;
        }
        Ok(message.into())
    }
}

/// Deletes dead letters. The delivery log still shows them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscardDeadLetters {
    pub destination: String,
    /// Event IDs. Without any, all.
    #[serde(default)]
    pub ids: Vec<String>,
}

impl Operation for DiscardDeadLetters {
    const PATH: &'static str = "/api/dead-letters/discard";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        let (journal, offsets) = (call.leader()?.journal, select(call, &self.destination, &self.ids).await?);
        for offsets in offsets.chunks(PAGE) {
            let mut commit = Commit::default();
            for &offset in offsets {
                commit.delete_dead_letter(&self.destination, offset);
            }
            journal.commit(commit).await?;
        }
        Ok(format!("Discarded {}.", count(offsets.len() as u64, "dead letter")).into())
    }
}

/// A removed destination keeps its dead letters, so its cursor is what shows that it exists.
async fn journal_of(call: &Call, destination: &str) -> Result<Journal> {
    let journal = call.leader()?.journal;
    match journal.get::<Cursor>(RELAY, destination).await? {
        Some(_) => Ok(journal),
        None => {
            let known =
                call.removed_names().chain(call.config().destinations.keys().cloned()).collect::<Vec<_>>();
            Err(not_found("destination", destination, known))
        }
    }
}

fn partners_share(call: &Call) -> Result<Option<Share>> {
    let Caller::Partner(name) = &call.caller else { return Ok(None) };
    Share::of(name, &call.destination(name)?.route.destination).map(Some)
}

/// The letter as the caller may see it.
fn shown(letter: DeadLetter, partners_share: Option<&Share>) -> Option<DeadLetter> {
    let Some(share) = partners_share else { return Some(letter) };
    Some(DeadLetter { event: share.view(&letter.event).event().filter(|_| !letter.withheld)?, ..letter })
}

/// The offsets of the named dead letters, or of all, in order.
async fn select(call: &Call, destination: &str, ids: &[String]) -> Result<Vec<Offset>> {
    let (journal, share) = (journal_of(call, destination).await?, partners_share(call)?);
    let named: BTreeSet<_> = ids.iter().map(|id| id.trim()).collect();
    let (mut missing, mut offsets, mut after) = (named.clone(), Vec::new(), Offset(0));
    loop {
        let letters = journal.dead_letters(destination, after, 10 * PAGE).await?;
        let Some(last) = letters.last() else { break };
        after = last.event.offset();
        for DeadLetter { event, .. } in letters.into_iter().filter_map(|letter| shown(letter, share.as_ref()))
        {
            if named.is_empty() || named.contains(event.id.as_str()) {
                missing.remove(event.id.as_str());
                offsets.push(event.offset());
            }
        }
    }
    match missing.first() {
        Some(id) => Err(Fault::new(
            "admin.not_found",
            format!("`{destination}` has no dead letter `{id}`"),
            "List its dead letters for their IDs.",
        )),
        None => Ok(offsets),
    }
}
