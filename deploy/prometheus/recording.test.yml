# promtool test rules recording.test.yml
# The rules that alerts use are tested through them.
rule_files: [recording.rules.yml]
tests:
  - name: Rates are summed for each JVM, and one that has not paused has no percentile
    interval: 1m
    input_series:
      - series: jvm_safepoint_duration_seconds_sum{pid="1", pod="p", operation="A"}
        values: 0+15x10
      - series: jvm_safepoint_duration_seconds_sum{pid="1", pod="p", operation="B"}
        values: 0+15x10
      - series: jvm_safepoint_duration_seconds_bucket{pid="1", operation="A", le="1"}
        values: 0+60x10
      - series: jvm_safepoint_duration_seconds_bucket{pid="1", operation="A", le="+Inf"}
        values: 0+60x10
      - series: jvm_safepoint_duration_seconds_bucket{pid="2", operation="A", le="1"}
        values: 7x10
      - series: jvm_safepoint_duration_seconds_bucket{pid="2", operation="A", le="+Inf"}
        values: 7x10
      - series: jvm_gc_cpu_seconds_total{pid="1", threads="gc"}
        values: 0+60x10
      - series: jvm_gc_cpu_seconds_total{pid="1", threads="vm"}
        values: 0+30x10
      - series: jvm_memory_allocated_bytes_total{pid="1"}
        values: 0+6000x10
    promql_expr_test:
      - expr: '{__name__=~"jvm:.*"}'
        eval_time: 10m
        exp_samples:
          - { labels: 'jvm:safepoint_seconds:rate5m{pid="1", pod="p"}', value: 0.5 }
          - { labels: 'jvm:safepoint_duration_seconds:p99_5m{pid="1"}', value: 0.99 }
          - { labels: 'jvm:gc_cpu_seconds:rate5m{pid="1"}', value: 1.5 }
          - { labels: 'jvm:allocated_bytes:rate5m{pid="1"}', value: 100 }
