# One series for each JVM, with all the labels that name it.
# The OpenTelemetry Java agent has series of the same names. Only ours have the label pid.
groups:
  - name: gc-observatory.recording
    rules:
      - record: jvm:safepoint_seconds:rate5m
        expr: sum without (operation) (rate(jvm_safepoint_duration_seconds_sum{pid!=""}[5m]))
      - record: jvm:safepoint_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99,
            sum without (operation) (rate(jvm_safepoint_duration_seconds_bucket{pid!=""}[5m]))) >= 0
      - record: jvm:gc_pause_seconds:rate5m
        expr: |
          sum without (jvm_gc_name, jvm_gc_action, jvm_gc_cause) (
            rate(jvm_gc_duration_seconds_sum{pid!=""}[5m]))
      - record: jvm:gc_cpu_seconds:rate5m
        expr: sum without (threads) (rate(jvm_gc_cpu_seconds_total{pid!=""}[5m]))
      - record: jvm:allocated_bytes:rate5m
        expr: rate(jvm_memory_allocated_bytes_total{pid!=""}[5m])
      # The pools' figures cannot be added up: each is of another moment.
      - record: jvm:heap_used_after_gc:ratio
        expr: jvm_heap_used_after_gc_ratio{pid!=""}

      # A histogram's series begins with its first event, which increase() would miss. These
      # counters begin at 0 with the attach, as agent_pauses_lost_total does.
      # Prometheus 3 spells the bound of 1 s as 1.0.
      - record: jvm:pauses_over_1s:total
        expr: |
          sum without (operation) (
            jvm_safepoint_duration_seconds_count{pid!=""}
            - ignoring (le) jvm_safepoint_duration_seconds_bucket{pid!="", le=~"1|1[.]0"})
          or 0 * agent_pauses_lost_total
      - record: jvm:full_collections:total
        expr: |
          sum without (jvm_gc_name, jvm_gc_action, jvm_gc_cause) (
            jvm_gc_duration_seconds_count{pid!="", jvm_gc_action=~"end of major GC|Full GC"})
          or 0 * agent_pauses_lost_total
      # Not 0 where the time to safepoint is unavailable.
      - record: jvm:safepoint_syncs_over_100ms:total
        expr: |
          jvm_safepoint_sync_seconds_count{pid!=""}
          - ignoring (le) jvm_safepoint_sync_seconds_bucket{pid!="", le="0.1"}
