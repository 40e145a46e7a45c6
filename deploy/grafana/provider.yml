apiVersion: 1
providers:
  - {name: s3mover, type: file, options: {path: /var/lib/grafana/dashboards}}
