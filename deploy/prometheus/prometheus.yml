global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording.rules.yml
  - alerts.rules.yml

scrape_configs:
  - job_name: gc-observatory
    # Keeps each JVM's own pod, namespace, container and node over those of the agent's target.
    honor_labels: true
    static_configs:
      # Each agent's --metrics-listen
      - targets: ["agent:9848"]
