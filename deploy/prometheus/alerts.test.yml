# For `promtool test rules`. Each check lists every alert that fires at that time.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a node is down, and not merely restarting
    interval: 1m
    input_series:
      - series: 'up{job="moldau",instance="a"}'
        values: 1 0 0 1 0x5
      - series: 'up{job="shop",instance="c"}'
        values: 0x9
    promql_expr_test:
      - expr: &firing 'sum without (alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauNodeDown",severity="warning",job="moldau",instance="a"}' }

  - name: the quorum is lost when no node of one cluster knows a leader
    interval: 1m
    input_series:
      - series: 'moldau_quorum_has_leader{job="moldau",instance="a"}'
        values: 0x9
      - series: 'moldau_quorum_has_leader{job="moldau",instance="b"}'
        values: 1 1 0 1 0x5
      - series: 'moldau_quorum_has_leader{job="moldau-2",instance="c"}'
        values: 1x9
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauQuorumLost",severity="critical",job="moldau"}' }

  - name: fenced nodes and offline partitions count only in a current view
    interval: 1m
    input_series:
      - series: 'moldau_quorum_has_leader{job="moldau",instance="a"}'
        values: 1x20
      - series: 'moldau_quorum_has_leader{job="moldau",instance="b"}'
        values: 0x20
      - series: 'moldau_cluster_offline_partitions{job="moldau",instance="a"}'
        values: 0x9 2x10
      - series: 'moldau_cluster_offline_partitions{job="moldau",instance="b"}'
        values: 7x20
      - series: 'moldau_cluster_nodes{job="moldau",instance="a",status="active"}'
        values: 3x9 2x10
      - series: 'moldau_cluster_nodes{job="moldau",instance="a",status="fenced"}'
        values: 0x9 1x10
      - series: 'moldau_cluster_nodes{job="moldau",instance="b",status="fenced"}'
        values: 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauPartitionsOffline",severity="critical",job="moldau"}' }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauPartitionsOffline",severity="critical",job="moldau"}' }
          - { value: 1, labels: '{alertname="MoldauNodeFenced",severity="warning",job="moldau"}' }

  - name: partitions stay under-replicated while their leaders change
    interval: 1m
    input_series:
      - series: 'moldau_under_replicated_partitions{job="moldau",instance="a"}'
        values: 0 4x2 0x6
      - series: 'moldau_under_replicated_partitions{job="moldau",instance="b"}'
        values: 0x3 4x6
      - series: 'moldau_under_min_isr_partitions{job="moldau",instance="b"}'
        values: 0x6 1x3
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauPartitionsUnderReplicated",severity="warning",job="moldau"}' }
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauPartitionsUnderReplicated",severity="warning",job="moldau"}' }
          - { value: 1, labels: '{alertname="MoldauPartitionsUnderMinIsr",severity="critical",job="moldau"}' }

  - name: a failed replica is not refilled
    interval: 1m
    input_series:
      - series: 'moldau_failed_replicas{job="moldau",instance="a"}'
        values: 1x9
      - series: 'moldau_failed_replicas{job="moldau",instance="b"}'
        values: 1x2 0x6
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauReplicasFailed",severity="critical",job="moldau",instance="a"}' }

  - name: one follower stays behind
    interval: 1m
    input_series:
      - series: 'moldau_replica_lag_seconds{job="moldau",instance="a",follower="2"}'
        values: 8x12
      - series: 'moldau_replica_lag_seconds{job="moldau",instance="a",follower="3"}'
        values: 1x12
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauFollowerLagging",severity="warning",job="moldau",follower="2"}' }

  - name: a group lags if it is far behind and not catching up, even when its coordinator moves
    interval: 1m
    input_series:
      - series: 'moldau_group_lag_offsets{job="moldau",instance="a",group="losing",topic="t"}'
        values: 20000+500x15 stale
      - series: 'moldau_group_lag_offsets{job="moldau",instance="b",group="losing",topic="t"}'
        values: _x16 28000+500x14
      - series: 'moldau_group_lag_offsets{job="moldau",instance="a",group="stuck",topic="t"}'
        values: 20000x30
      - series: 'moldau_group_lag_offsets{job="moldau",instance="a",group="gaining",topic="t"}'
        values: 90000-500x30
      - series: 'moldau_group_lag_offsets{job="moldau",instance="a",group="near",topic="t"}'
        values: 0+100x30
    promql_expr_test:
      - expr: *firing
        eval_time: 24m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauGroupLagging",severity="warning",job="moldau",group="losing",topic="t"}' }
          - { value: 1, labels: '{alertname="MoldauGroupLagging",severity="warning",job="moldau",group="stuck",topic="t"}' }

  - name: a disk fills
    interval: 1m
    input_series:
      - series: 'moldau_disk_size_bytes{job="moldau",instance="a"}'
        values: 1000x110
      - series: 'moldau_disk_available_bytes{job="moldau",instance="a"}'
        values: 1000-10x100 0x9
      - series: 'moldau_disk_full{job="moldau",instance="a"}'
        values: 0x99 1x10
      - series: 'moldau_disk_size_bytes{job="moldau",instance="b"}'
        values: 1000x110
      - series: 'moldau_disk_available_bytes{job="moldau",instance="b"}'
        values: 200x110
      - series: 'moldau_disk_full{job="moldau",instance="b"}'
        values: 0x110
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: []
      - expr: *firing
        eval_time: 76m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauDiskFilling",severity="warning",job="moldau",instance="a"}' }
      - expr: *firing
        eval_time: 91m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauDiskFilling",severity="warning",job="moldau",instance="a"}' }
          - { value: 1, labels: '{alertname="MoldauDiskLow",severity="warning",job="moldau",instance="a"}' }
      - expr: *firing
        eval_time: 100m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauDiskFilling",severity="warning",job="moldau",instance="a"}' }
          - { value: 1, labels: '{alertname="MoldauDiskLow",severity="warning",job="moldau",instance="a"}' }
          - { value: 1, labels: '{alertname="MoldauDiskFull",severity="critical",job="moldau",instance="a"}' }

  - name: descriptors run low, on a node and not in another program
    interval: 1m
    input_series:
      - series: 'moldau_node_ready{job="moldau",instance="a"}'
        values: 1x9
      - series: 'process_max_fds{job="moldau",instance="a"}'
        values: 1000x9
      - series: 'process_open_fds{job="moldau",instance="a"}'
        values: 900 950x8
      - series: 'process_max_fds{job="shop",instance="c"}'
        values: 1000x9
      - series: 'process_open_fds{job="shop",instance="c"}'
        values: 999x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauDescriptorsLow",severity="warning",job="moldau",instance="a"}' }

  - name: connections are shed for long, and not just once
    interval: 1m
    input_series:
      - series: 'moldau_refused_connections_total{job="moldau",instance="a"}'
        values: 0x15
      - series: 'moldau_evicted_connections_total{job="moldau",instance="a"}'
        values: 0+5x15
      - series: 'moldau_refused_connections_total{job="moldau",instance="b"}'
        values: 0 90x14
      - series: 'moldau_evicted_connections_total{job="moldau",instance="b"}'
        values: 0x15
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauConnectionsShed",severity="warning",job="moldau",instance="a"}' }

  - name: certificates expire, and the clock of a test starts at 0
    interval: 1m
    input_series:
      - series: 'moldau_certificate_expiry_timestamp_seconds{job="moldau",instance="a",role="own",subject="in 22 days"}'
        values: 1900800x15
      - series: 'moldau_certificate_expiry_timestamp_seconds{job="moldau",instance="a",role="issuer",subject="in 20 days"}'
        values: 1728000x15
      - series: 'moldau_certificate_expiry_timestamp_seconds{job="moldau",instance="a",role="trusted",subject="in 2 days"}'
        values: 172800x15
      - series: 'moldau_certificate_expiry_timestamp_seconds{job="moldau",instance="a",role="trusted",subject="2 days ago"}'
        values: -172800x15
      - series: 'moldau_certificate_expiry_timestamp_seconds{job="moldau",instance="a",role="own",subject="2 days ago"}'
        values: -172800x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { value: 1, labels: '{alertname="MoldauCertificateExpiring",severity="warning",job="moldau",instance="a",role="issuer",subject="in 20 days"}' }
          - { value: 1, labels: '{alertname="MoldauCertificateExpiring",severity="warning",job="moldau",instance="a",role="trusted",subject="in 2 days"}' }
          - { value: 1, labels: '{alertname="MoldauCertificateExpiring",severity="critical",job="moldau",instance="a",role="trusted",subject="in 2 days"}' }
          - { value: 1, labels: '{alertname="MoldauCertificateExpiring",severity="warning",job="moldau",instance="a",role="own",subject="2 days ago"}' }
          - { value: 1, labels: '{alertname="MoldauCertificateExpiring",severity="critical",job="moldau",instance="a",role="own",subject="2 days ago"}' }

  - name: a summary reads well
    interval: 1m
    input_series:
      - series: 'moldau_replica_lag_seconds{job="moldau",instance="a",follower="2"}'
        values: 90x10
    alert_rule_test:
      - alertname: MoldauFollowerLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: moldau, follower: "2", severity: warning }
            exp_annotations:
              summary: Node 2 of moldau is 1m 30s behind its leaders
              runbook: docs/runbooks.md#moldaufollowerlagging
