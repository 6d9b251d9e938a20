# Alert rules for Moldau. Give each cluster a scrape job of its own, whose name begins with `moldau`.
# After a change, run `promtool test rules alerts.test.yml`.
groups:
  - name: moldau-cluster
    rules:
      - alert: MoldauNodeDown
        expr: up{job=~"moldau.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          runbook: docs/runbooks.md#moldaunodedown

      - alert: MoldauQuorumLost
        expr: max by (job) (moldau_quorum_has_leader) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The quorum of {{ $labels.job }} has no leader"
          runbook: docs/runbooks.md#moldauquorumlost

      # A node that is cut off has an old view of the cluster, so the next two rules ignore it.
      - alert: MoldauNodeFenced
        expr: |
          max by (job) (
            moldau_cluster_nodes{status="fenced"} and on (job, instance) moldau_quorum_has_leader == 1
          ) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has fenced {{ $value }} of its nodes"
          runbook: docs/runbooks.md#moldaunodefenced

      - alert: MoldauPartitionsOffline
        expr: |
          max by (job) (
            moldau_cluster_offline_partitions and on (job, instance) moldau_quorum_has_leader == 1
          ) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have no leader"
          runbook: docs/runbooks.md#moldaupartitionsoffline

  - name: moldau-replication
    rules:
      - alert: MoldauPartitionsUnderMinIsr
        expr: sum by (job) (moldau_under_min_isr_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} refuse writes with acks=all"
          runbook: docs/runbooks.md#moldaupartitionsunderminisr

      - alert: MoldauPartitionsUnderReplicated
        expr: sum by (job) (moldau_under_replicated_partitions) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have a replica out of sync"
          runbook: docs/runbooks.md#moldaupartitionsunderreplicated

      - alert: MoldauReplicasFailed
        expr: moldau_failed_replicas > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} logs on {{ $labels.instance }} are offline"
          runbook: docs/runbooks.md#moldaureplicasfailed

      - alert: MoldauFollowerLagging
        expr: max by (job, follower) (moldau_replica_lag_seconds) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.follower }} of {{ $labels.job }} is {{ $value | humanizeDuration }} behind its leaders"
          runbook: docs/runbooks.md#moldaufollowerlagging

  - name: moldau-groups
    rules:
      # Without `instance`, since a group's series moves with its coordinator.
      - alert: MoldauGroupLagging
        expr: |
          max by (job, group, topic) (moldau_group_lag_offsets) > 10000
            >= max by (job, group, topic) (moldau_group_lag_offsets offset 10m)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} offsets behind on {{ $labels.topic }}, and not catching up"
          runbook: docs/runbooks.md#moldaugrouplagging

  - name: moldau-resources
    rules:
      - alert: MoldauDiskFull
        expr: moldau_disk_full == 1
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} is full, and producers are refused"
          runbook: docs/runbooks.md#moldaudiskfull

      - alert: MoldauDiskLow
        expr: moldau_disk_available_bytes / moldau_disk_size_bytes < 0.15
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} left"
          runbook: docs/runbooks.md#moldaudisklow

      # Retention frees space in bursts, so a trend counts only on a disk that is mostly used.
      - alert: MoldauDiskFilling
        expr: |
          moldau_disk_available_bytes / moldau_disk_size_bytes < 0.4
            and predict_linear(moldau_disk_available_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within four hours"
          runbook: docs/runbooks.md#moldaudiskfilling

      - alert: MoldauDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.9 and on (job, instance) moldau_node_ready
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors"
          runbook: docs/runbooks.md#moldaudescriptorslow

      - alert: MoldauConnectionsShed
        expr: rate(moldau_refused_connections_total[2m]) + rate(moldau_evicted_connections_total[2m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing or closing connections at a limit"
          runbook: docs/runbooks.md#moldauconnectionsshed

  - name: moldau-certificates
    rules:
      # Bundles keep authorities that expired long ago, so those stop counting after a day.
      - alert: MoldauCertificateExpiring
        expr: |
          moldau_certificate_expiry_timestamp_seconds{role!="trusted"} - time() < 21 * 86400
          or moldau_certificate_expiry_timestamp_seconds{role="trusted"} - time() < 21 * 86400 > -86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has {{ $value | humanizeDuration }} left"
          runbook: docs/runbooks.md#moldaucertificateexpiring

      - alert: MoldauCertificateExpiring
        expr: |
          moldau_certificate_expiry_timestamp_seconds{role!="trusted"} - time() < 3 * 86400
          or moldau_certificate_expiry_timestamp_seconds{role="trusted"} - time() < 3 * 86400 > -86400
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has {{ $value | humanizeDuration }} left"
          runbook: docs/runbooks.md#moldaucertificateexpiring
