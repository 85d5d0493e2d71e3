# promtool test rules foreign.test.yml
rule_files: [recording.rules.yml, alerts.rules.yml]
group_eval_order: [gc-observatory.recording, gc-observatory.alerts]
tests:
  # As behind one collector: the job, the instance and the pod are the same.
  - name: A JVM in trouble that the OpenTelemetry Java agent also reports is recorded and fires once
    interval: 1m
    input_series:
      - series: jvm_gc_duration_seconds_sum{job="j", instance="a", pod="p", pid="1", jvm_gc_action="end of major GC"}
        values: 0+30x30
      - series: jvm_gc_duration_seconds_count{job="j", instance="a", pod="p", pid="1", jvm_gc_action="end of major GC"}
        values: 0+1x30
      - series: jvm_heap_used_after_gc_ratio{job="j", instance="a", pod="p", pid="1"}
        values: 0.95x30
      - series: jvm_gc_duration_seconds_sum{job="j", instance="a", pod="p", process_pid="1", jvm_gc_action="end of major GC"}
        values: 0+30x30
      - series: jvm_gc_duration_seconds_count{job="j", instance="a", pod="p", process_pid="1", jvm_gc_action="end of major GC"}
        values: 0+1x30
      - series: jvm_memory_used_after_last_gc_bytes{job="j", instance="a", pod="p", process_pid="1", jvm_memory_pool_name="G1 Old Gen"}
        values: 95x30
      - series: jvm_memory_limit_bytes{job="j", instance="a", pod="p", process_pid="1", jvm_memory_pool_name="G1 Old Gen"}
        values: 100x30
    promql_expr_test:
      - expr: '{__name__=~"jvm:.*"}'
        eval_time: 20m
        exp_samples:
          - { labels: 'jvm:gc_pause_seconds:rate5m{job="j", instance="a", pod="p", pid="1"}', value: 0.5 }
          - { labels: 'jvm:full_collections:total{job="j", instance="a", pod="p", pid="1"}', value: 20 }
          - { labels: 'jvm:heap_used_after_gc:ratio{job="j", instance="a", pod="p", pid="1"}', value: 0.95 }
      - expr: count by (alertname) (ALERTS)
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="JvmTimeInGcHigh"}', value: 1 }
          - { labels: '{alertname="JvmRepeatedFullGc"}', value: 1 }
          - { labels: '{alertname="JvmHeapNearlyFull"}', value: 1 }

  - name: A JVM that only the OpenTelemetry Java agent reports, and a Grafana Agent that is down, give nothing
    interval: 1m
    input_series:
      - series: jvm_gc_duration_seconds_sum{job="shop", instance="b", otel_scope_name="io.opentelemetry.runtime-telemetry-java8", jvm_gc_action="end of major GC"}
        values: 0+30x30
      - series: jvm_gc_duration_seconds_count{job="shop", instance="b", otel_scope_name="io.opentelemetry.runtime-telemetry-java8", jvm_gc_action="end of major GC"}
        values: 0+1x30
      - series: jvm_memory_used_after_last_gc_bytes{job="shop", instance="b", jvm_memory_pool_name="G1 Old Gen"}
        values: 95x30
      - series: jvm_memory_limit_bytes{job="shop", instance="b", jvm_memory_pool_name="G1 Old Gen"}
        values: 100x30
      - series: agent_build_info{job="grafana-agent", instance="c", goversion="go1.22.1"}
        values: 1 1 stale
      - series: up{job="grafana-agent", instance="c"}
        values: 1 1 0x28
    promql_expr_test:
      - { expr: '{__name__=~"jvm:.*|ALERTS"}', eval_time: 20m, exp_samples: [] }
