# For docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: s3mover
    static_configs:
      - targets: ["s3mover:9464"]
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
