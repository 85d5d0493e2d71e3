apiVersion: 1
providers:
  - name: gc-observatory
    folder: GC Observatory
    type: file
    options:
      path: /etc/grafana/dashboards/gc-observatory
