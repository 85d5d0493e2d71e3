# promtool test rules alerts.test.yml
rule_files: [recording.rules.yml, alerts.rules.yml]
group_eval_order: [gc-observatory.recording, gc-observatory.alerts]
tests:
  - name: A critical finding fires at once, even if its JVM dies or it passes between scrapes; a warning does not
    interval: 1m
    input_series:
      - series: agent_finding{instance="a", pid="1", kind="heap_full", severity="critical"}
        values: _x5 1x25
      - series: agent_finding{instance="a", pid="2", kind="out_of_memory", severity="critical"}
        values: _x5 1 stale
      - series: agent_finding{instance="a", pid="3", kind="gc_thrashing", severity="critical"}
        values: _x5 0x25
      - series: agent_finding{instance="a", pid="4", kind="explicit_gc", severity="warning"}
        values: 1x30
    alert_rule_test:
      - { alertname: JvmCriticalFinding, eval_time: 4m, exp_alerts: [] }
      - alertname: JvmCriticalFinding
        eval_time: 5m
        exp_alerts: &all_three
          - exp_labels: { instance: a, pid: "1", kind: heap_full, severity: critical }
            exp_annotations:
              summary: JVM 1 on a has the critical finding heap_full
              description: The agent's page and its summary have the evidence, and what to do.
          - exp_labels: { instance: a, pid: "2", kind: out_of_memory, severity: critical }
            exp_annotations:
              summary: JVM 2 on a has the critical finding out_of_memory
              description: The agent's page and its summary have the evidence, and what to do.
          - exp_labels: { instance: a, pid: "3", kind: gc_thrashing, severity: critical }
            exp_annotations:
              summary: JVM 3 on a has the critical finding gc_thrashing
              description: The agent's page and its summary have the evidence, and what to do.
      - { alertname: JvmCriticalFinding, eval_time: 14m, exp_alerts: *all_three }
      - alertname: JvmCriticalFinding
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", kind: heap_full, severity: critical }
            exp_annotations:
              summary: JVM 1 on a has the critical finding heap_full
              description: The agent's page and its summary have the evidence, and what to do.

  - name: A bad end fires once for 10 minutes, whether the JVM or its successor tells of it; a good one does not
    interval: 1m
    input_series:
      - series: jvm_exit_timestamp_seconds{instance="a", pid="1", pod="p", how="oom_killed", signal="9"}
        values: _x5 300 stale
      - series: agent_finding{instance="a", pid="1", pod="p", kind="oom_killed", severity="critical"}
        values: _x5 1 stale
      - series: jvm_previous_exit_timestamp_seconds{instance="a", pid="2", pod="p", how="oom_killed", signal="9"}
        values: _x6 300x24
      - series: jvm_previous_exit_timestamp_seconds{instance="a", pid="3", pod="q", how="killed", signal="9"}
        values: _x5 300x25
      - series: jvm_exit_timestamp_seconds{instance="a", pid="4", how="exited", status="1"}
        values: _x5 300 stale
      - series: jvm_exit_timestamp_seconds{instance="a", pid="5", how="exited", status="0"}
        values: _x5 300 stale
      - series: jvm_exit_timestamp_seconds{instance="a", pid="6", how="unknown"}
        values: _x5 300 stale
      - series: jvm_previous_exit_timestamp_seconds{instance="a", pid="7", pod="r", how="exited", status="143"}
        values: _x5 300x25
    alert_rule_test:
      - { alertname: JvmEndedBadly, eval_time: 4m, exp_alerts: [] }
      - alertname: JvmEndedBadly
        eval_time: 5m
        exp_alerts: &ends
          - exp_labels: { instance: a, pid: "1", pod: p, how: oom_killed, signal: "9", severity: critical }
            exp_annotations:
              summary: "JVM 1 on a ended badly: oom_killed, signal 9"
              description: The agent's page of that JVM, or of the next in its container, shows what had grown.
          - exp_labels: { instance: a, pid: "3", pod: q, how: killed, signal: "9", told_by: successor, severity: warning }
            exp_annotations:
              summary: "The JVM before 3 on a ended badly: killed, signal 9"
              description: The agent's page of that JVM, or of the next in its container, shows what had grown.
          - exp_labels: { instance: a, pid: "4", how: exited, status: "1", severity: warning }
            exp_annotations:
              summary: "JVM 4 on a ended badly: exited, status 1"
              description: The agent's page of that JVM, or of the next in its container, shows what had grown.
      - { alertname: JvmEndedBadly, eval_time: 14m, exp_alerts: *ends }
      - { alertname: JvmEndedBadly, eval_time: 16m, exp_alerts: [] }
      - { alertname: JvmCriticalFinding, eval_time: 5m, exp_alerts: [] }

  - name: A container that stays near its limit fires; a roomy one does not, and a full one is left to its finding
    interval: 1m
    input_series:
      - series: jvm_container_memory_used_bytes{instance="a", pid="1"}
        values: 95x30
      - series: jvm_container_memory_limit_bytes{instance="a", pid="1"}
        values: 100x30
      - series: jvm_container_memory_used_bytes{instance="a", pid="2"}
        values: 85x30
      - series: jvm_container_memory_limit_bytes{instance="a", pid="2"}
        values: 100x30
      - series: jvm_container_memory_used_bytes{instance="a", pid="3"}
        values: 98x30
      - series: jvm_container_memory_limit_bytes{instance="a", pid="3"}
        values: 100x30
    alert_rule_test:
      - { alertname: JvmNearContainerLimit, eval_time: 9m, exp_alerts: [] }
      - alertname: JvmNearContainerLimit
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: The container of JVM 1 on a uses 95% of its memory limit
              description: At the limit the kernel kills the JVM. The agent's page shows which part has grown.

  - name: A long pause fires even as a JVM's first, under either spelling of the bound; short ones do not
    interval: 1m
    input_series:
      - series: agent_pauses_lost_total{instance="a", pid="1"}
        values: 0x30
      - series: jvm_safepoint_duration_seconds_count{instance="a", pid="1", operation="G1CollectFull"}
        values: _x5 1x25
      - series: jvm_safepoint_duration_seconds_bucket{instance="a", pid="1", operation="G1CollectFull", le="1"}
        values: _x5 0x25
      - series: jvm_safepoint_duration_seconds_count{instance="a", pid="2", operation="G1CollectFull"}
        values: 0+9x30
      - series: jvm_safepoint_duration_seconds_bucket{instance="a", pid="2", operation="G1CollectFull", le="1"}
        values: 0+9x30
      - series: jvm_safepoint_duration_seconds_bucket{instance="a", pid="2", operation="G1CollectFull", le="0.5"}
        values: 0x30
      - series: jvm_safepoint_duration_seconds_count{instance="a", pid="3", operation="G1CollectFull"}
        values: 1x4 2x25
      - series: jvm_safepoint_duration_seconds_bucket{instance="a", pid="3", operation="G1CollectFull", le="1.0"}
        values: 1x30
    alert_rule_test:
      - { alertname: JvmLongPause, eval_time: 4m, exp_alerts: [] }
      - { alertname: JvmLongPause, eval_time: 20m, exp_alerts: [] }
      - alertname: JvmLongPause
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a stopped for over 1 s
              description: The dashboard "One JVM" shows the operation, and the agent's findings the cause.
          - exp_labels: { instance: a, pid: "3", severity: warning }
            exp_annotations:
              summary: JVM 3 on a stopped for over 1 s
              description: The dashboard "One JVM" shows the operation, and the agent's findings the cause.

  - name: Collections that add up to 20% of the time fire, and 5% do not
    interval: 1m
    input_series:
      - series: jvm_gc_duration_seconds_sum{instance="a", pid="1", jvm_gc_action="end of minor GC"}
        values: 0+6x30
      - series: jvm_gc_duration_seconds_sum{instance="a", pid="1", jvm_gc_action="end of major GC"}
        values: 0+6x30
      - series: jvm_gc_duration_seconds_sum{instance="a", pid="2", jvm_gc_action="end of minor GC"}
        values: 0+3x30
    alert_rule_test:
      - { alertname: JvmTimeInGcHigh, eval_time: 9m, exp_alerts: [] }
      - alertname: JvmTimeInGcHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a is paused for GC 20% of the time
              description: Give it a larger heap, or look at the sites that allocate most.

  - name: A full collection each minute fires; young ones, and a single full one, do not
    interval: 1m
    input_series:
      - series: jvm_gc_duration_seconds_count{instance="a", pid="1", jvm_gc_action="end of major GC"}
        values: 0+1x30
      - series: jvm_gc_duration_seconds_count{instance="a", pid="2", jvm_gc_action="end of minor GC"}
        values: 0+99x30
      - series: jvm_gc_duration_seconds_count{instance="a", pid="2", jvm_gc_action="end of major GC"}
        values: _x9 1x20
      - series: agent_pauses_lost_total{instance="a", pid="2"}
        values: 0x30
    alert_rule_test:
      - { alertname: JvmRepeatedFullGc, eval_time: 2m, exp_alerts: [] }
      - alertname: JvmRepeatedFullGc
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a keeps making full collections
              description: The label jvm_gc_cause of jvm_gc_duration_seconds says why.

  - name: So do Shenandoah's full collections; its other pauses do not
    interval: 1m
    input_series:
      - series: jvm_gc_duration_seconds_count{instance="a", pid="1", jvm_gc_action="Full GC"}
        values: 0+1x30
      - series: jvm_gc_duration_seconds_count{instance="a", pid="2", jvm_gc_action="Final Mark"}
        values: 0+99x30
    alert_rule_test:
      - alertname: JvmRepeatedFullGc
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a keeps making full collections
              description: The label jvm_gc_cause of jvm_gc_duration_seconds says why.

  - name: A heap that stays full fires, whatever its old generation holds; a full survivor space does not
    interval: 1m
    input_series:
      - series: jvm_heap_used_after_gc_ratio{instance="a", pid="1"}
        values: 0.95x30
      - series: jvm_memory_used_after_last_gc_bytes{instance="a", pid="1", jvm_memory_pool_name="ZGC Old Generation"}
        values: 45x30
      - series: jvm_memory_limit_bytes{instance="a", pid="1", jvm_memory_pool_name="ZGC Old Generation"}
        values: 100x30
      - series: jvm_heap_used_after_gc_ratio{instance="a", pid="2"}
        values: 0.85x30
      - series: jvm_memory_used_after_last_gc_bytes{instance="a", pid="2", jvm_memory_pool_name="PS Survivor Space"}
        values: 10x30
      - series: jvm_memory_limit_bytes{instance="a", pid="2", jvm_memory_pool_name="PS Survivor Space"}
        values: 10x30
    alert_rule_test:
      - { alertname: JvmHeapNearlyFull, eval_time: 9m, exp_alerts: [] }
      - alertname: JvmHeapNearlyFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: critical }
            exp_annotations:
              summary: JVM 1 on a has its heap 95% full after GC
              description: It may run out of memory. Look for a leak suspect, or raise -Xmx.

  - name: A confirmed suspect fires; an unconfirmed, slow or passing one does not
    interval: 1m
    input_series:
      - series: jvm_leak_suspect_growth_bytes_per_second{instance="a", pid="1", confirmed="true"}
        values: 2048x40
      - series: jvm_leak_suspect_growth_bytes_per_second{instance="a", pid="2", confirmed="false"}
        values: 2048x40
      - series: jvm_leak_suspect_growth_bytes_per_second{instance="a", pid="3", confirmed="true"}
        values: 100x40
      - series: jvm_leak_suspect_growth_bytes_per_second{instance="a", pid="4", confirmed="true"}
        values: 2048x20 stale
    alert_rule_test:
      - { alertname: JvmLeakSuspect, eval_time: 29m, exp_alerts: [] }
      - alertname: JvmLeakSuspect
        eval_time: 31m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", confirmed: "true", severity: warning }
            exp_annotations:
              summary: JVM 1 on a keeps an estimated 2kiB more each second
              description: The labels caller, site and class say what grows. A cache that is still filling looks the same.

  - name: A slow safepoint each minute fires, and a single one does not
    interval: 1m
    input_series:
      - series: jvm_safepoint_sync_seconds_count{instance="a", pid="1"}
        values: 0+10x30
      - series: jvm_safepoint_sync_seconds_bucket{instance="a", pid="1", le="0.1"}
        values: 0+9x30
      - series: jvm_safepoint_sync_seconds_count{instance="a", pid="2"}
        values: 0+10x30
      - series: jvm_safepoint_sync_seconds_bucket{instance="a", pid="2", le="0.1"}
        values: 0+10x4 49+10x25
    alert_rule_test:
      - { alertname: JvmSlowTimeToSafepoint, eval_time: 2m, exp_alerts: [] }
      - alertname: JvmSlowTimeToSafepoint
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a keeps taking over 100 ms to reach a safepoint
              description: The agent's findings name the method that holds it up. CPU throttling has the same effect.

  - name: A JVM that stays unobserved fires, and one that soon ends does not
    interval: 1m
    input_series:
      - series: agent_jvm_failed{instance="a", pid="1"}
        values: 1x10
      - series: agent_jvm_failed{instance="a", pid="2"}
        values: 1x2 stale
    alert_rule_test:
      - { alertname: JvmNotObserved, eval_time: 4m, exp_alerts: [] }
      - alertname: JvmNotObserved
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: JVM 1 on a could not be attached to
              description: The agent's log has the reason. --exclude leaves a JVM alone.

  - name: Steady loss fires, and one burst does not
    interval: 1m
    input_series:
      - series: agent_events_lost_total{instance="a", pid="1", stage="ring"}
        values: 0+5x30
      - series: agent_events_lost_total{instance="a", pid="2", stage="ring"}
        values: 0 0 900x28
    alert_rule_test:
      - { alertname: GcObservatoryLosingEvents, eval_time: 9m, exp_alerts: [] }
      - alertname: GcObservatoryLosingEvents
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: a, pid: "1", severity: warning }
            exp_annotations:
              summary: The agent keeps losing events of JVM 1 on a
              description: Its figures are too low. Give the agent more CPU, or raise --alloc-interval.

  - name: An agent that is down fires under any job's name, and another program does not
    interval: 1m
    input_series:
      - series: up{job="gc-observatory", instance="a"}
        values: 0x30
      - series: up{job="pods", instance="b"}
        values: 1 1 0x28
      - series: agent_build_info{job="pods", instance="b"}
        values: 1 1 stale
      - series: up{job="pods", instance="c"}
        values: 0x30
      - series: up{job="gc-observatory", instance="d"}
        values: 1x30
    alert_rule_test:
      - { alertname: GcObservatoryDown, eval_time: 4m, exp_alerts: [] }
      - alertname: GcObservatoryDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: gc-observatory, instance: a, severity: warning }
            exp_annotations:
              summary: The agent on a cannot be scraped
              description: No alert about its host's JVMs can fire.
          - exp_labels: { job: pods, instance: b, severity: warning }
            exp_annotations:
              summary: The agent on b cannot be scraped
              description: No alert about its host's JVMs can fire.

  - name: A watch that stays down fires, and one that comes back does not
    interval: 1m
    input_series:
      - series: agent_kubernetes_up{instance="a"}
        values: 0x30
      - series: agent_kubernetes_up{instance="b"}
        values: 0x5 1x25
    alert_rule_test:
      - { alertname: GcObservatoryPodWatchDown, eval_time: 9m, exp_alerts: [] }
      - alertname: GcObservatoryPodWatchDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: The agent on a cannot watch its pods
              description: New JVMs get no pod or namespace, and wait if a filter needs one. The agent's log has the reason.
