# Prometheus rules. The chart narrows the job selector to its own release. Most series come from the
# leader alone and move with it, so each rule aggregates over the replicas.
groups:
  - name: sfrelay
    rules:
      - alert: SfrelayDown
        expr: absent(up{job=~".*sfrelay.*"}) or max by (job) (up{job=~".*sfrelay.*"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of the relay answers.
          runbook: docs/runbook.md#sfrelaydown

      - alert: SfrelayNoLeader
        expr: max by (job) (sfrelay_leader{job=~".*sfrelay.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the journal, so nothing is relayed.
          runbook: docs/runbook.md#sfrelaynoleader

      - alert: SfrelayLeaderFlapping
        expr: >-
          sum by (job) (increase(sfrelay_terms_total{job=~".*sfrelay.*"}[30m])) > 6
        labels: {severity: warning}
        annotations:
          summary: The leader keeps losing the journal.
          runbook: docs/runbook.md#sfrelayleaderflapping

      - alert: SfrelayTopicStalled
        expr: max by (job, name) (sfrelay_problem_seconds{job=~".*sfrelay.*", kind="topic"}) > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has had a problem for over 10 minutes."
          runbook: docs/runbook.md#sfrelaytopicstalled

      - alert: SfrelayPositionExpiring
        expr: max by (job, org, topic) (sfrelay_topic_position_age_seconds{job=~".*sfrelay.*"}) > 24 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The position in {{ $labels.org }}{{ $labels.topic }} is over a day old. Salesforce forgets it at 72 hours."
          runbook: docs/runbook.md#sfrelaypositionexpiring

      # A position is usually lost just after a start, before the first scrape, which `increase` misses.
      - alert: SfrelayPositionLost
        expr: >-
          max by (job, org, topic) (
            increase(sfrelay_topic_lost_positions_total{job=~".*sfrelay.*"}[1h]) > 0
            or (sfrelay_topic_lost_positions_total{job=~".*sfrelay.*"} > 0
                unless sfrelay_topic_lost_positions_total{job=~".*sfrelay.*"} offset 1h))
        labels: {severity: warning}
        annotations:
          summary: "Salesforce no longer knew the position in {{ $labels.org }}{{ $labels.topic }}."
          runbook: docs/runbook.md#sfrelaypositionlost

      - alert: SfrelayUndecodableEvents
        expr: >-
          max by (job, org, topic) (
            increase(sfrelay_topic_undecodable_total{job=~".*sfrelay.*"}[1h]) > 0
            or (sfrelay_topic_undecodable_total{job=~".*sfrelay.*"} > 0
                unless sfrelay_topic_undecodable_total{job=~".*sfrelay.*"} offset 1h))
        labels: {severity: warning}
        annotations:
          summary: "An event in {{ $labels.org }}{{ $labels.topic }} could not be decoded."
          runbook: docs/runbook.md#sfrelayundecodableevents

      - alert: SfrelayDestinationStalled
        expr: max by (job, name) (sfrelay_problem_seconds{job=~".*sfrelay.*", kind="destination"}) > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has had a problem for over 15 minutes."
          runbook: docs/runbook.md#sfrelaydestinationstalled

      # One that is paused or stalled is behind for a reason that is known already.
      - alert: SfrelayDestinationLagging
        expr: >-
          max by (job, destination) (sfrelay_destination_lag_seconds{job=~".*sfrelay.*"}) > 900
          and on (job, destination)
          label_replace(sfrelay_state{job=~".*sfrelay.*", kind="destination", state="ok"}, "destination", "$1", "name", "(.*)")
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} takes events, but is over 15 minutes behind."
          runbook: docs/runbook.md#sfrelaydestinationlagging

      - alert: SfrelayDeadLetters
        expr: max by (job, destination) (sfrelay_destination_dead_letters{job=~".*sfrelay.*"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} has {{ $value }} dead letters."
          runbook: docs/runbook.md#sfrelaydeadletters

      - alert: SfrelayEventsShed
        expr: >-
          max by (job, destination) (sfrelay_destination_shed_total{job=~".*sfrelay.*"})
          > min by (job, destination) (min_over_time(sfrelay_destination_shed_total{job=~".*sfrelay.*"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: "A full journal dropped events that {{ $labels.destination }} had not taken."
          runbook: docs/runbook.md#sfrelayeventsshed

      - alert: SfrelayAllocationLow
        expr: >-
          max by (job, org) (sfrelay_allocation_used{job=~".*sfrelay.*"} / sfrelay_allocation_limit{job=~".*sfrelay.*"}) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.org }} has used {{ $value | humanizePercentage }} of its daily event deliveries."
          runbook: docs/runbook.md#sfrelayallocationlow

      - alert: SfrelayJournalFilling
        expr: >-
          max by (job) (sfrelay_journal_bytes{job=~".*sfrelay.*"} / sfrelay_journal_max_bytes{job=~".*sfrelay.*"}) >= 0.7 < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The journal is at {{ $value | humanizePercentage }} of max_size."
          runbook: docs/runbook.md#sfrelayjournalfilling

      - alert: SfrelayJournalFull
        expr: >-
          max by (job) (sfrelay_journal_bytes{job=~".*sfrelay.*"} / sfrelay_journal_max_bytes{job=~".*sfrelay.*"}) >= 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The journal is full, so intake waits.
          runbook: docs/runbook.md#sfrelayjournalfull

      - alert: SfrelayJournalReplaced
        expr: >-
          max by (job) (sfrelay_journal_created_seconds{job=~".*sfrelay.*"})
          > min by (job) (min_over_time(sfrelay_journal_created_seconds{job=~".*sfrelay.*"}[1d]))
        labels: {severity: critical}
        annotations:
          summary: The relay started on a new journal. Positions and backlogs of the old one are gone.
          runbook: docs/runbook.md#sfrelayjournalreplaced

      # Resyncs, allocation, the journal, reloads and whatever else reports, unless a rule above covers it.
      - alert: SfrelayPartStalled
        expr: >-
          max by (job, kind, name) (
            sfrelay_problem_seconds{job=~".*sfrelay.*", kind!~"topic|destination", code!~"journal.filling|journal.full"}) > 1800
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has had a problem for over 30 minutes."
          runbook: docs/runbook.md#sfrelaypartstalled
