global:
  scrape_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  # Each worker counts only its own share, so all of them are scraped, and queries sum over them.
  - job_name: footfall
    static_configs:
      - targets: ["worker-1:8000", "worker-2:8000"]
