//! Removing a record's or an event's data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trace::names;
use crate::{
    admin::operation::{Call, Operation},
    delivery::withdraw,
    event::{Result, Time},
    journal::Fate,
};

/// Removes a record's or an event's data from the journal, kept records, dead letters and raw payloads.
/// The proof of delivery stays.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    /// A record ID or an event ID.
    pub id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    pub events: u64,
    /// Kept records and dead letters that were deleted.
    pub copies: u64,
    /// Who has the data, as far back as the delivery log reaches.
    pub received_by: Vec<Recipient>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recipient {
    pub destination: String,
    pub owner: Option<String>,
    pub deliveries: u64,
    pub last_at: Time,
}

impl Operation for Erase {
    const PATH: &'static str = "/api/erase";
    const IS_ACTION: bool = true;
    type Output = Erased;

    async fn run(self, call: &Call) -> Result<Erased> {
        let (leader, config) = (call.leader()?, call.config());
        let (mut offsets, mut copies) = (Vec::new(), 0);
        for name in names(&self.id) {
            withdraw(&leader.journal, &name).await?;
            let first = leader.journal.erase(&name).await?;
            for destination in leader.destinations.all().iter().filter(|_| !first.events.is_empty()) {
                destination.erase(first.events.clone()).await?;
            }
            // A destination may have made a dead letter of its own copy meanwhile.
            copies += first.copies + leader.journal.erase(&name).await?.copies;
            offsets
                .extend(first.events.iter().filter(|event| !event.is_removal()).map(|event| event.offset()));
        }

        let mut received_by = Vec::new();
        for (destination, _) in leader.journal.cursors().await? {
            let mut deliveries = leader.journal.deliveries_of(&destination, &offsets).await?;
            deliveries.retain(|delivery| matches!(delivery.fate, Fate::Delivered(_)));
            if let Some(last) = deliveries.last() {
                let owner = config.destinations.get(&destination).and_then(|settings| settings.owner.clone());
                received_by.push(Recipient {
                    destination,
                    owner,
                    deliveries: deliveries.len() as u64,
                    last_at: last.at,
                });
            }
        }
        Ok(Erased { events: offsets.len() as u64, copies, received_by })
    }
}
