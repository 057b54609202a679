//! What a channel carries, from the Tooling API.

use super::{Rest, Row, quoted};
use crate::{
    config,
    event::Fault,
    salesforce::{Policy, Refusal, decode::is_api_name},
};

const TOOLING: &str = "/tooling/query";
const STANDARD: &str = "ChangeEvents";

/// One kind of event on a topic.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// Such as `AccountChangeEvent` or `LoginEventStream`.
    pub event: String,
    /// In the channel's own language.
    pub filter: Option<String>,
}

fn text<'a>(row: &'a Row, name: &str) -> &'a str {
    row.get(name).and_then(|value| value.as_str()).unwrap_or_default()
}

impl Rest {
    /// A topic of one event has that one member, which costs no call.
    pub async fn members(&self, topic: &config::Topic) -> Result<Vec<Member>, Refusal> {
        let name = topic.name.rsplit('/').next().unwrap_or_default();
        if !topic.is_channel() {
            return Ok(vec![Member { event: name.to_owned(), filter: None }]);
        }
        let id = if name.eq_ignore_ascii_case(STANDARD) { None } else { Some(self.channel_id(name).await?) };
        let soql =
            "SELECT Id, EventChannel, SelectedEntity, FilterExpression FROM PlatformEventChannelMember";
        let mut members = Vec::new();
        for row in self.query_whole(TOOLING, soql).await? {
            // An ID may come with 15 characters or 18.
            let channel = text(&row, "EventChannel");
            if channel.eq_ignore_ascii_case(name) || id.as_ref().is_some_and(|id| channel.starts_with(id)) {
                let filter = Some(text(&row, "FilterExpression").trim()).filter(|filter| !filter.is_empty());
                members.push(Member { event: self.event_of(&row).await?, filter: filter.map(str::to_owned) });
            }
        }
        if members.is_empty() {
            // A resync of no objects would end at once, with nothing read and no loss announced.
            return Err(unreadable(format!("The Tooling API lists no members of {name}")));
        }
        Ok(members)
    }

    async fn channel_id(&self, name: &str) -> Result<String, Refusal> {
        let soql = "SELECT Id, DeveloperName, NamespacePrefix FROM PlatformEventChannel";
        let channels = self.query_whole(TOOLING, soql).await?;
        let channel = channels.iter().find(|row| {
            let parts = [text(row, "NamespacePrefix"), text(row, "DeveloperName"), "chn"];
            parts.join("__").trim_start_matches('_').eq_ignore_ascii_case(name)
        });
        let id = channel.and_then(|row| text(row, "Id").get(..15));
        id.map(str::to_owned).ok_or_else(|| unreadable(format!("The Tooling API lists no channel {name}")))
    }

    /// A custom event or object may be given by its ID, and then only the metadata has its name.
    async fn event_of(&self, member: &Row) -> Result<String, Refusal> {
        let mut event = text(member, "SelectedEntity").to_owned();
        if event.starts_with(|first: char| first.is_ascii_digit()) {
            let id = quoted(text(member, "Id"));
            let soql = format!("SELECT Metadata FROM PlatformEventChannelMember WHERE Id = {id}");
            let rows = self.query_whole(TOOLING, &soql).await?;
            let name = rows.first().and_then(|row| row.get("Metadata")?.get("selectedEntity")?.as_str());
            name.unwrap_or_default().clone_into(&mut event);
        }
        if !is_api_name(&event) {
            return Err(unreadable("The Tooling API does not name one of the channel's members".to_owned()));
        }
        Ok(event)
    }
}

fn unreadable(message: String) -> Refusal {
    let remedy = "Check the channel's name and its members, and give the user View Setup and Configuration.";
    Policy::Blocked.because(Fault::new("resync.channel_unreadable", message, remedy))
}
