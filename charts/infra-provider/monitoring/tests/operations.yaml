# The alerts of the operations roles. Each case defines the query `firing` anew.
rule_files: [../operations-rules.yaml]
evaluation_interval: 1m
tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - series: up{job="infra-provider-ops", instance="a"}
        values: 1 0 0 1 0x20
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderRoleDown", alertstate="firing"})
        eval_time: 13m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{severity="warning", instance="a"}', value: 1 }

  - name: an unhealthy Cluster counts, except while an experiment runs on it
    interval: 1m
    input_series:
      - series: infra_cluster_health{job="infra-provider-ops", instance="a", object_namespace="shop", object_name="orders", status="False", reason="SQLUnhealthy"}
        values: 1x10
      - series: infra_chaos_active{job="infra-provider-ops", instance="b", object_namespace="shop", object_name="orders", experiment="kill"}
        values: 1x4 0x5
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderClusterUnhealthy", alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{severity="critical", object_namespace="shop", object_name="orders", reason="SQLUnhealthy"}', value: 1 }

  - name: the wait for a Cluster that cannot be probed goes on through a failover
    interval: 1m
    input_series:
      - series: infra_cluster_health{job="infra-provider-ops", instance="a", object_namespace="shop", object_name="orders", status="Unknown", reason="CannotProbe"}
        values: 1x7 stale
      - series: infra_cluster_health{job="infra-provider-ops", instance="b", object_namespace="shop", object_name="orders", status="Unknown", reason="CannotProbe"}
        values: _x9 1x10
      - series: infra_cluster_health{job="infra-provider-ops", instance="a", object_namespace="shop", object_name="idle", status="Unknown", reason="Paused"}
        values: 1x20
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderClusterNotProbed", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{severity="warning", object_namespace="shop", object_name="orders"}', value: 1 }

  - name: refusals are not failures
    interval: 1m
    input_series:
      - series: infra_proxy_requests_total{job="infra-provider-ops", instance="a", component="pd", code="403"}
        values: 0+10x70
      - series: infra_proxy_requests_total{job="infra-provider-ops", instance="a", component="pd", code="502"}
        values: 0x30 10+10x39
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderProxyFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - { labels: '{severity="warning"}', value: 1 }

  - name: four of five is near the limit, and three is not
    interval: 1m
    input_series:
      - series: infra_quota_usage{job="infra-provider-ops", instance="a", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 3x20 4x20
      - series: infra_quota_limit{job="infra-provider-ops", instance="a", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 5x41
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderQuotaNearLimit", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{severity="warning", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}', value: 1 }

  - name: steady growth counts once it has a day of history, and a quota that stands still does not
    interval: 2m
    input_series:
      - series: infra_quota_usage{job="infra-provider-ops", instance="a", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 10+0.04x900
      - series: infra_quota_limit{job="infra-provider-ops", instance="a", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 100x900
      - series: infra_quota_usage{job="infra-provider-ops", instance="a", account="calm", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 70x900
      - series: infra_quota_limit{job="infra-provider-ops", instance="a", account="calm", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 100x900
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderQuotaRunningOut", alertstate="firing"})
        eval_time: 20h
        exp_samples: []
      - expr: *firing
        eval_time: 26h
        exp_samples:
          - { labels: '{severity="warning", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}', value: 1 }

  - name: one failed refresh is no outage
    interval: 1m
    input_series:
      - series: infra_quota_stale{job="infra-provider-ops", instance="a", account="prod", cloud="aws", region="us-west-2", resource="vpcs", quota="vpc/L-F678F1CE"}
        values: 1x5 0x4 1x40
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderQuotasStale", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - { labels: '{severity="warning", account="prod"}', value: 1 }

  - name: lists that get no answer count
    interval: 1m
    input_series:
      - series: infra_api_requests_total{job="infra-provider-ops", instance="a", kind="Cluster", code="200"}
        values: 0+4x15 60x25
      - series: infra_api_requests_total{job="infra-provider-ops", instance="a", kind="Cluster", code="0"}
        values: 0x15 4+4x25
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderApiFailing", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{severity="critical", kind="Cluster"}', value: 1 }

  - name: a fault that stays counts at once
    interval: 1m
    input_series:
      - series: infra_chaos_stuck{job="infra-provider-ops", instance="a", object_namespace="shop", object_name="orders", experiment="slow-disk", component="tikv", fault="io"}
        values: _x5 1x5
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderChaosStuck", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{severity="critical", object_namespace="shop", object_name="orders", experiment="slow-disk"}', value: 1 }

  - name: a bad commit that is soon mended does not count
    interval: 1m
    input_series:
      - series: infra_config_synced{job="infra-provider-ops", instance="a", source="fleet"}
        values: 0x9 1x4 0x20
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderConfigNotSynced", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 32m
        exp_samples:
          - { labels: '{severity="warning", source="fleet"}', value: 1 }

  - name: a halt counts at once
    interval: 1m
    input_series:
      - series: tidbupgrader_halted{job="infra-provider-ops", pool="a"}
        values: 0 0 1
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderUpgradeHalted", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{severity="critical", pool="a"}', value: 1 }

  - name: so does a stop of recovery
    interval: 1m
    input_series:
      - series: infra_serverless_recovery_stopped{job="infra-provider-ops", pool="a"}
        values: 0 0 1
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderRecoveryStopped", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{severity="critical", pool="a"}', value: 1 }

  - name: some hours of waiting are allowed
    interval: 1m
    input_series:
      - series: infra_serverless_work_overdue_seconds{job="infra-provider-ops", pool="a"}
        values: 20000x20 22000x20
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderBackgroundWorkLate", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 37m
        exp_samples:
          - { labels: '{severity="warning", pool="a"}', value: 1 }

  - name: a buffer that is soon written is no fault
    interval: 1m
    input_series:
      - series: infra_serverless_audit_buffer_bytes{job="infra-provider-ops"}
        values: 20000000 0 20000000x10
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderAuditBufferFilling", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{severity="warning"}', value: 1 }

  - name: only a lasting load counts
    interval: 1m
    input_series:
      - series: infra_api_load_requests_per_second{job="infra-provider-ops", cluster="c", source="etcd", name="pods"}
        values: 2000x5 10 2000x20
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderApiLoadHigh", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - { labels: '{severity="warning", cluster="c", source="etcd"}', value: 1 }

  - name: a rare rejection does not count
    interval: 1m
    input_series:
      - series: infra_api_load_requests_per_second{job="infra-provider-ops", cluster="c", source="rejected", name="a"}
        values: 0.1x15 3x15
    promql_expr_test:
      - expr: &firing sum without (alertname, alertstate, job) (ALERTS{alertname="InfraProviderApiRejecting", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - { labels: '{severity="warning", cluster="c"}', value: 1 }
