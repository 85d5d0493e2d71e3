# These need recording.rules.yml. Each expression ends with its threshold.
# Other programs have series of the same names. Only ours have the label pid.
groups:
  - name: gc-observatory.alerts
    rules:
      # The JVM may be dead within seconds, so this does not wait, and holds for 10 minutes. A series
      # begins with its finding, so a new one counts even if no scrape saw it active. An end fires
      # JvmEndedBadly instead.
      - alert: JvmCriticalFinding
        expr: |
          (count_over_time(agent_finding{severity="critical", kind!~"oom_killed|crashed"}[10m])
            unless count_over_time(agent_finding{severity="critical", kind!~"oom_killed|crashed"}[1d] offset 10m)
            or max_over_time(agent_finding{severity="critical", kind!~"oom_killed|crashed"}[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} has the critical finding {{ $labels.kind }}
          description: The agent's page and its summary have the evidence, and what to do.

      # The values are the times of the ends. 129, 130 and 143 answer SIGHUP, SIGINT and SIGTERM.
      # The successor's series stands in only if no scrape saw the JVM's own, so an end fires once.
      - alert: JvmEndedBadly
        expr: |
          (last_over_time(jvm_exit_timestamp_seconds{pid!="", how!="unknown", status!~"0|129|130|143"}[10m])
            or ignoring (pid, told_by) label_replace(
              last_over_time(jvm_previous_exit_timestamp_seconds{pid!="", how!="unknown", status!~"0|129|130|143"}[10m]),
              "told_by", "successor", "", "")) + 600 - time() > 0
        labels:
          severity: '{{ if match "oom_killed|crashed" $labels.how }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: '{{ if $labels.told_by }}The JVM before{{ else }}JVM{{ end }} {{ $labels.pid }} on {{ $labels.instance }} ended badly: {{ $labels.how }}, {{ if $labels.signal }}signal {{ $labels.signal }}{{ else }}status {{ $labels.status }}{{ end }}'
          description: The agent's page of that JVM, or of the next in its container, shows what had grown.

      # From 97% the finding near_container_limit is critical, and fires JvmCriticalFinding.
      - alert: JvmNearContainerLimit
        expr: (jvm_container_memory_used_bytes{pid!=""} / jvm_container_memory_limit_bytes{pid!=""} < 0.97) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The container of JVM {{ $labels.pid }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit
          description: At the limit the kernel kills the JVM. The agent's page shows which part has grown.

      - alert: JvmLongPause
        expr: increase(jvm:pauses_over_1s:total{pid!=""}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} stopped for over 1 s
          description: The dashboard "One JVM" shows the operation, and the agent's findings the cause.

      - alert: JvmTimeInGcHigh
        expr: jvm:gc_pause_seconds:rate5m{pid!=""} > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} is paused for GC {{ $value | humanizePercentage }} of the time
          description: Give it a larger heap, or look at the sites that allocate most.

      - alert: JvmRepeatedFullGc
        expr: increase(jvm:full_collections:total{pid!=""}[15m]) > 3
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} keeps making full collections
          description: The label jvm_gc_cause of jvm_gc_duration_seconds says why.

      - alert: JvmHeapNearlyFull
        expr: jvm:heap_used_after_gc:ratio{pid!=""} > 0.9
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} has its heap {{ $value | humanizePercentage }} full after GC
          description: It may run out of memory. Look for a leak suspect, or raise -Xmx.

      - alert: JvmLeakSuspect
        expr: jvm_leak_suspect_growth_bytes_per_second{pid!="", confirmed="true"} > 1024
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} keeps an estimated {{ $value | humanize1024 }}B more each second
          description: The labels caller, site and class say what grows. A cache that is still filling looks the same.

      - alert: JvmSlowTimeToSafepoint
        expr: increase(jvm:safepoint_syncs_over_100ms:total{pid!=""}[10m]) > 3
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} keeps taking over 100 ms to reach a safepoint
          description: The agent's findings name the method that holds it up. CPU throttling has the same effect.

      - alert: JvmNotObserved
        expr: agent_jvm_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: JVM {{ $labels.pid }} on {{ $labels.instance }} could not be attached to
          description: The agent's log has the reason. --exclude leaves a JVM alone.

      - alert: GcObservatoryLosingEvents
        expr: sum without (stage) (rate(agent_events_lost_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent keeps losing events of JVM {{ $labels.pid }} on {{ $labels.instance }}
          description: Its figures are too low. Give the agent more CPU, or raise --alloc-interval.

      # An agent is known by its job's name, or by what it has served in the last day.
      # Grafana Agent has an agent_build_info too, with the label goversion.
      - alert: GcObservatoryDown
        expr: |
          (up{job=~".*gc-observatory.*"}
            or up and on (job, instance) last_over_time(agent_build_info{goversion=""}[1d])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} cannot be scraped
          description: No alert about its host's JVMs can fire.

      - alert: GcObservatoryPodWatchDown
        expr: agent_kubernetes_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} cannot watch its pods
          description: New JVMs get no pod or namespace, and wait if a filter needs one. The agent's log has the reason.
