//! Every metric, rendered from the status at each scrape, so that the two cannot disagree and a part that
//! is gone leaves no series behind.

use std::collections::BTreeMap;

use metrics::{Label, counter, describe_counter, describe_gauge, gauge, with_local_recorder};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::{event::Time, health::Status};

pub fn render(status: &Status) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    with_local_recorder(&recorder, || record(status));
    recorder.handle().render()
}

#[rustfmt::skip]
fn record(status: &Status) {
    Series::of([("version", &status.version)]).gauge("sfrelay_build_info", "The release, as a label.", 1);

    for part in status.parts() {
        let (kind, state) = (part.kind.to_owned(), part.state.to_string());
        Series::of([("kind", &kind), ("name", &part.name), ("state", &state)])
            .gauge("sfrelay_state", "1 for the state that a part is in.", 1);
        if let Some(problem) = part.problem {
            Series::of([("kind", &kind), ("name", &part.name), ("state", &state), ("code", &problem.fault.code)])
                .gauge("sfrelay_problem_seconds", "How long a part has had a problem.", Time::now().since(problem.since).as_secs());
        }
    }
    for topic in status.topics.iter().map(|report| &report.facts) {
        Series::of([("org", &topic.org), ("topic", &topic.topic)])
            .counter("sfrelay_topic_received_total", "Events from Salesforce, repeats included.", topic.received)
            .counter("sfrelay_topic_duplicates_total", "Repeats that were dropped.", topic.duplicates)
            .counter("sfrelay_topic_undecodable_total", "Events that were kept raw.", topic.undecodable)
            .counter("sfrelay_topic_lost_positions_total", "Times that Salesforce no longer had our position.", topic.lost_positions)
            .gauge("sfrelay_topic_position_age_seconds", "The stored position's age. Salesforce keeps 72 hours.", topic.position_age_seconds);
    }
    for destination in status.destinations.iter().map(|report| &report.facts) {
        Series::of([("destination", &destination.name)])
            .counter("sfrelay_destination_delivered_total", "Events that it confirmed.", destination.delivered)
            .counter("sfrelay_destination_failed_attempts_total", "Attempts that it did not confirm.", destination.failed_attempts)
            .counter("sfrelay_destination_shed_total", "Events that a full journal dropped from its backlog.", destination.shed)
            .gauge("sfrelay_destination_pending_events", "Events that wait for it.", destination.pending)
            .gauge("sfrelay_destination_lag_seconds", "How long the oldest of them has waited.", destination.lag_seconds)
            .gauge("sfrelay_destination_dead_letters", "Its dead letters.", destination.dead_letters);
    }
    Series::of([]).gauge("sfrelay_resyncs", "Resyncs that are under way or waiting.", status.resyncs.len() as u64);
    // A channel's resync has a line for each object, all with the same labels.
    let mut records = BTreeMap::<_, u64>::new();
    for resync in status.resyncs.iter().map(|report| &report.facts) {
        *records.entry([("org", &resync.org), ("topic", &resync.topic), ("cause", &resync.cause)]).or_default() += resync.read;
    }
    for (labels, read) in records {
        Series::of(labels).gauge("sfrelay_resync_records", "Records that a resync has read so far.", read);
    }
    for allocation in status.allocation.iter().map(|report| &report.facts) {
        Series::of([("org", &allocation.org)])
            .gauge("sfrelay_allocation_used", "The whole org's deliveries in 24 hours.", allocation.used)
            .gauge("sfrelay_allocation_limit", "The org's allowance of deliveries.", allocation.limit)
            .gauge("sfrelay_allocation_saved", "Deliveries that fan-out saved in 24 hours.", allocation.saved)
            .gauge("sfrelay_allocation_runs_out_seconds", "Time until it is spent, at the present rate.", allocation.runs_out.map(|at| at.since(Time::now()).as_secs()));
        for (topic, deliveries) in &allocation.ours {
            Series::of([("org", &allocation.org), ("topic", topic)])
                .gauge("sfrelay_allocation_deliveries", "The relay's own deliveries in 24 hours.", *deliveries);
        }
    }
    let Some(journal) = status.journal.as_ref().map(|report| &report.facts) else { return };
    Series::of([])
        .gauge("sfrelay_leader", "1 while this replica has the journal open.", u64::from(journal.leading))
        .counter("sfrelay_terms_total", "How often it has opened the journal.", journal.terms);
    if journal.leading && journal.created.is_some() {
        Series::of([])
            .gauge("sfrelay_journal_bytes", "What the journal holds.", journal.bytes)
            .gauge("sfrelay_journal_max_bytes", "Its max_size.", journal.max_bytes)
            .gauge("sfrelay_journal_events", "The events in it.", journal.events)
            .gauge("sfrelay_journal_created_seconds", "When it was made. A change reveals a lost volume.", journal.created.map(|at| at.since(Time::default()).as_secs()));
    }
}

/// The labels that several metrics share.
struct Series(Vec<Label>);

impl Series {
    fn of<const N: usize>(labels: [(&'static str, &String); N]) -> Self {
        Self(labels.into_iter().map(|(name, value)| Label::new(name, value.clone())).collect())
    }

    fn counter(&self, name: &'static str, help: &'static str, value: u64) -> &Self {
        describe_counter!(name, help);
        counter!(name, self.0.clone()).absolute(value);
        self
    }

    fn gauge(&self, name: &'static str, help: &'static str, value: impl Into<Option<u64>>) -> &Self {
        if let Some(value) = value.into() {
            describe_gauge!(name, help);
            gauge!(name, self.0.clone()).set(value as f64);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::{Health, ResyncFacts, State};

    #[test]
    fn the_objects_of_one_resync_add_up() {
        let health = Health::default();
        let _lines = [("Account", 30), ("Contact", 4)].map(|(entity, read)| {
            let facts = ResyncFacts { entity: Some(entity.to_owned()), read, ..ResyncFacts::default() };
            health.resyncs.add(State::Running, facts)
        });
        let text = render(&health.status());
        let line = text.lines().find(|line| line.starts_with("sfrelay_resync_records")).unwrap();
        assert!(line.ends_with(" 34"), "{line}");
    }
}
