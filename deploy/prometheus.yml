# A complete Prometheus configuration. If you already have one, copy the job and the rule file to it.
global:
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts look for a job whose name starts with "raptor".
  - job_name: raptor
    scrape_interval: 30s
    honor_labels: true
    # If the service has a key, put it in a file and uncomment both authorization lines.
    # authorization: {type: Bearer, credentials_file: /etc/prometheus/raptor.key}
    static_configs:
      - targets: ["localhost:8000"]
    # The service lists further scrapes: each network's estimates, and any networks past the first 100.
    http_sd_configs:
      - url: http://localhost:8000/metrics/targets
        refresh_interval: 30s
        # authorization: {type: Bearer, credentials_file: /etc/prometheus/raptor.key}
