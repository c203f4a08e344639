# Alert rules for the operations roles. docs/operations/alerts.md has a runbook for each, and tests/ their cases.
#
# A rule with a long wait drops `instance` and looks three minutes back, so that a failover does not start it again.
groups:
  - name: infra-provider.operations
    rules:
      - alert: InfraProviderRoleDown
        expr: up{job="infra-provider-ops"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A role cannot be scraped.
          description: >-
            {{ $labels.instance }} has not answered for 10 minutes, so its work may be undone and its alerts silent.
          runbook_url: docs/operations/alerts.md#infraproviderroledown

      # The condition has waited already. An experiment has its own thresholds.
      - alert: InfraProviderClusterUnhealthy
        expr: |
          max by (job, object_namespace, object_name, reason) (infra_cluster_health{job="infra-provider-ops", status="False"})
          unless on (job, object_namespace, object_name) infra_chaos_active{job="infra-provider-ops"} == 1
        labels: { severity: critical }
        annotations:
          summary: A Cluster fails its probes.
          description: >-
            Cluster {{ $labels.object_namespace }}/{{ $labels.object_name }} is not healthy: {{ $labels.reason }}.
          runbook_url: docs/operations/alerts.md#infraproviderclusterunhealthy

      - alert: InfraProviderClusterNotProbed
        expr: |
          max by (job, object_namespace, object_name) (last_over_time(infra_cluster_health{job="infra-provider-ops", reason="CannotProbe"}[3m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A running Cluster cannot be probed.
          description: >-
            Nothing has been known of Cluster {{ $labels.object_namespace }}/{{ $labels.object_name }} for 15 minutes.
          runbook_url: docs/operations/alerts.md#infraproviderclusternotprobed

      - alert: InfraProviderProxyFailing
        expr: |
          sum by (job) (rate(infra_proxy_requests_total{job="infra-provider-ops", code=~"5.."}[10m]))
          / sum by (job) (rate(infra_proxy_requests_total{job="infra-provider-ops"}[10m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The proxy answers with errors.
          description: >-
            {{ $value | humanizePercentage }} of its requests end in a 5xx.
          runbook_url: docs/operations/alerts.md#infraproviderproxyfailing

      - alert: InfraProviderQuotaNearLimit
        expr: |
          max by (job, account, cloud, region, resource, quota) (last_over_time(infra_quota_usage{job="infra-provider-ops"}[3m]))
          / max by (job, account, cloud, region, resource, quota) (last_over_time(infra_quota_limit{job="infra-provider-ops"}[3m])) >= 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A cloud quota is nearly used up.
          description: >-
            Account {{ $labels.account }} uses {{ $value | humanizePercentage }} of {{ $labels.quota }}
            ({{ $labels.resource }}) in {{ $labels.region }}.
          runbook_url: docs/operations/alerts.md#infraproviderquotanearlimit

      # A quota with less than a day of history has no trend yet.
      - alert: InfraProviderQuotaRunningOut
        expr: |
          predict_linear(max by (job, account, cloud, region, resource, quota) (infra_quota_usage{job="infra-provider-ops"})[2d:10m], 3 * 86400)
          > max by (job, account, cloud, region, resource, quota) (last_over_time(infra_quota_limit{job="infra-provider-ops"}[3m]))
          and max by (job, account, cloud, region, resource, quota) (last_over_time(infra_quota_usage{job="infra-provider-ops"}[1h] offset 1d))
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: A cloud quota will run out within three days.
          description: >-
            At the pace of the last two days, Account {{ $labels.account }} reaches {{ $labels.quota }}
            ({{ $labels.resource }}) in {{ $labels.region }} within three more.
          runbook_url: docs/operations/alerts.md#infraproviderquotarunningout

      - alert: InfraProviderQuotasStale
        expr: max by (job, account) (last_over_time(infra_quota_stale{job="infra-provider-ops"}[3m])) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The quotas of an Account cannot be read.
          description: >-
            Some figures of Account {{ $labels.account }} are old or missing, so their alerts cannot be trusted.
          runbook_url: docs/operations/alerts.md#infraproviderquotasstale

      - alert: InfraProviderApiFailing
        expr: |
          sum by (job, kind) (rate(infra_api_requests_total{job="infra-provider-ops", code!="200"}[5m]))
          / sum by (job, kind) (rate(infra_api_requests_total{job="infra-provider-ops"}[5m])) > 0.25
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The API server does not serve one of our kinds.
          description: >-
            {{ $value | humanizePercentage }} of the lists of {{ $labels.kind }} fail.
          runbook_url: docs/operations/alerts.md#infraproviderapifailing

      - alert: InfraProviderChaosStuck
        expr: max by (job, object_namespace, object_name, experiment) (infra_chaos_stuck{job="infra-provider-ops"})
        labels: { severity: critical }
        annotations:
          summary: The fault of an experiment is not being lifted.
          description: >-
            ChaosExperiment {{ $labels.object_namespace }}/{{ $labels.experiment }} may have left its fault in Cluster
            {{ $labels.object_name }}.
          runbook_url: docs/operations/alerts.md#infraproviderchaosstuck

      - alert: InfraProviderConfigNotSynced
        expr: min by (job, source) (last_over_time(infra_config_synced{job="infra-provider-ops"}[3m])) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A ConfigSource is behind its branch.
          description: >-
            The newest commit of {{ $labels.source }} is rejected, or its repository cannot be read.
          runbook_url: docs/operations/alerts.md#infraproviderconfignotsynced

      - alert: InfraProviderUpgradeHalted
        expr: |
          max by (job, pool) (tidbupgrader_halted{job="infra-provider-ops"}) == 1
        labels: { severity: critical }
        annotations:
          summary: A pool's upgrade has halted.
          description: >-
            Pods of the new revision of TiDBPool {{ $labels.pool }} have failed.
          runbook_url: docs/operations/alerts.md#infraproviderupgradehalted

      - alert: InfraProviderRecoveryStopped
        expr: |
          max by (job, pool) (infra_serverless_recovery_stopped{job="infra-provider-ops"}) == 1
        labels: { severity: critical }
        annotations:
          summary: Many of a pool's nodes look dead.
          description: >-
            No pod of TiDBPool {{ $labels.pool }} is moved or removed until fewer do.
          runbook_url: docs/operations/alerts.md#infraproviderrecoverystopped

      - alert: InfraProviderBackgroundWorkLate
        expr: |
          max by (job, pool) (infra_serverless_work_overdue_seconds{job="infra-provider-ops"}) > 21600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Tenants' background work is late.
          description: >-
            A tenant of TiDBPool {{ $labels.pool }} has waited six hours to be woken for it.
          runbook_url: docs/operations/alerts.md#infraproviderbackgroundworklate

      - alert: InfraProviderAuditBufferFilling
        expr: |
          max by (job) (infra_serverless_audit_buffer_bytes{job="infra-provider-ops"}) > 16e6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Audit records are not being stored.
          description: >-
            A manager's buffer is half full.
          runbook_url: docs/operations/alerts.md#infraproviderauditbufferfilling

      - alert: InfraProviderApiLoadHigh
        expr: |
          sum by (job, cluster, source) (infra_api_load_requests_per_second{job="infra-provider-ops", source=~"resource|etcd"}) > 1000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An API server or its etcd is busy.
          description: >-
            {{ $labels.cluster }} has had over 1,000 requests a second, by {{ $labels.source }}, for 15 minutes.
          runbook_url: docs/operations/alerts.md#infraproviderapiloadhigh

      - alert: InfraProviderApiRejecting
        expr: |
          sum by (job, cluster) (infra_api_load_requests_per_second{job="infra-provider-ops", source="rejected"}) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: An API server turns requests away.
          description: >-
            {{ $labels.cluster }} has rejected over one a second for ten minutes.
          runbook_url: docs/operations/alerts.md#infraproviderapirejecting
