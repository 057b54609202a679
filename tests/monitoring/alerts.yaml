# promtool test rules tests/monitoring/alerts.yaml
#
# Each case lists every alert that fires, so a rule that fires where it should not fails too.
rule_files: [../../charts/sfrelay/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy leader and its standby, through a takeover
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay", pod="a"}', values: 1x20 0x180}
      - {series: 'up{job="sfrelay", pod="b"}', values: 1x200}
      - {series: 'sfrelay_leader{job="sfrelay", pod="a"}', values: 1x20 stale}
      - {series: 'sfrelay_leader{job="sfrelay", pod="b"}', values: 0x21 1x179}
      - {series: 'sfrelay_terms_total{job="sfrelay", pod="b"}', values: 0x21 1x179}
      - {series: 'sfrelay_journal_created_seconds{job="sfrelay", pod="a"}', values: 1000x20 stale}
      - {series: 'sfrelay_journal_created_seconds{job="sfrelay", pod="b"}', values: _x22 1000x178}
      - {series: 'sfrelay_destination_shed_total{job="sfrelay", pod="a", destination="redrock"}', values: 7x20 stale}
      - {series: 'sfrelay_destination_shed_total{job="sfrelay", pod="b", destination="redrock"}', values: _x22 7x178}
      - {series: 'sfrelay_destination_dead_letters{job="sfrelay", destination="redrock"}', values: 0x200}
      - {series: 'sfrelay_topic_lost_positions_total{job="sfrelay", org="prod", topic="/event/Order__e"}', values: 0x200}
      - {series: 'sfrelay_topic_position_age_seconds{job="sfrelay", org="prod", topic="/event/Order__e"}', values: 120x200}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 21m, exp_samples: []}
      - {expr: *firing , eval_time: 40m, exp_samples: []}

  - name: every replica is down
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x4 0x30}
    promql_expr_test:
      - {expr: *firing , eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="SfrelayDown"}', value: 1}

  - name: the scrape target is gone
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x4 stale}
    promql_expr_test:
      - {expr: *firing , eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="SfrelayDown"}', value: 1}

  - name: the database is down
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_leader{job="sfrelay"}', values: 1x4 0x30}
    promql_expr_test:
      - {expr: *firing , eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SfrelayNoLeader"}', value: 1}

  - name: the leader keeps changing
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_terms_total{job="sfrelay"}', values: 1x30 2+1x30}
    promql_expr_test:
      - {expr: *firing , eval_time: 33m, exp_samples: []}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SfrelayLeaderFlapping"}', value: 1}

  - name: a topic cannot log in for over a day
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_problem_seconds{job="sfrelay", kind="topic", name="prod/event/Order__e"}', values: 0+60x200}
      - {series: 'sfrelay_topic_position_age_seconds{job="sfrelay", org="prod", topic="/event/Order__e"}', values: 84000+60x200}
    promql_expr_test:
      - {expr: *firing , eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SfrelayTopicStalled"}', value: 1}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SfrelayTopicStalled"}', value: 1}
          - {labels: '{alertname="SfrelayPositionExpiring"}', value: 1}

  - name: a position is lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_topic_lost_positions_total{job="sfrelay", org="prod", topic="/event/Order__e"}', values: _x5 1x195}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SfrelayPositionLost"}', value: 1}
      - {expr: *firing , eval_time: 70m, exp_samples: []}

  - name: a position is lost and an event undecodable later
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_topic_lost_positions_total{job="sfrelay", org="prod", topic="/event/Order__e"}', values: 0x80 1x120}
      - {series: 'sfrelay_topic_undecodable_total{job="sfrelay", org="prod", topic="/event/Order__e"}', values: 0x80 2x120}
    promql_expr_test:
      - {expr: *firing , eval_time: 79m, exp_samples: []}
      - expr: *firing
        eval_time: 82m
        exp_samples:
          - {labels: '{alertname="SfrelayPositionLost"}', value: 1}
          - {labels: '{alertname="SfrelayUndecodableEvents"}', value: 1}
      - {expr: *firing , eval_time: 150m, exp_samples: []}

  - name: a destination is stalled, which explains its lag
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_problem_seconds{job="sfrelay", kind="destination", name="redrock"}', values: 0+60x200}
      - {series: 'sfrelay_state{job="sfrelay", kind="destination", name="redrock", state="retrying"}', values: 1x200}
      - {series: 'sfrelay_destination_lag_seconds{job="sfrelay", destination="redrock"}', values: 0+60x200}
    promql_expr_test:
      - {expr: *firing , eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SfrelayDestinationStalled"}', value: 1}

  - name: a destination is slow
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_state{job="sfrelay", kind="destination", name="redrock", state="ok"}', values: 1x200}
      - {series: 'sfrelay_destination_lag_seconds{job="sfrelay", destination="redrock"}', values: 0+60x200}
    promql_expr_test:
      - {expr: *firing , eval_time: 25m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SfrelayDestinationLagging"}', value: 1}

  - name: dead letters come and are retried
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_destination_dead_letters{job="sfrelay", destination="redrock"}', values: 0x4 3x10 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SfrelayDeadLetters"}', value: 1}
      - {expr: *firing , eval_time: 20m, exp_samples: []}

  - name: a backlog is shed
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_destination_shed_total{job="sfrelay", destination="redrock"}', values: 0x4 500x190}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SfrelayEventsShed"}', value: 1}
      - {expr: *firing , eval_time: 70m, exp_samples: []}

  - name: the allocation runs low
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_allocation_used{job="sfrelay", org="prod"}', values: 700+10x30}
      - {series: 'sfrelay_allocation_limit{job="sfrelay", org="prod"}', values: 1000x30}
    promql_expr_test:
      - {expr: *firing , eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="SfrelayAllocationLow"}', value: 1}

  - name: the journal fills
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_journal_bytes{job="sfrelay"}', values: 60+1x40 100x30}
      - {series: 'sfrelay_journal_max_bytes{job="sfrelay"}', values: 100x70}
      - {series: 'sfrelay_problem_seconds{job="sfrelay", kind="journal", name="embedded", code="journal.full"}', values: 0+60x70}
    promql_expr_test:
      - {expr: *firing , eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SfrelayJournalFilling"}', value: 1}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="SfrelayJournalFull"}', value: 1}

  - name: the volume is lost
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_journal_created_seconds{job="sfrelay", pod="a"}', values: 1000x4 stale}
      - {series: 'sfrelay_journal_created_seconds{job="sfrelay", pod="b"}', values: _x15 2000x20}
    promql_expr_test:
      - {expr: *firing , eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="SfrelayJournalReplaced"}', value: 1}

  - name: a resync is stuck
    interval: 1m
    input_series:
      - {series: 'up{job="sfrelay"}', values: 1x200}
      - {series: 'sfrelay_problem_seconds{job="sfrelay", kind="resync", name="prod/data/AccountChangeEvent gap"}', values: 0+60x60}
    promql_expr_test:
      - {expr: *firing , eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="SfrelayPartStalled"}', value: 1}
