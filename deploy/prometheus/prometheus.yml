# Scrapes one node on this machine. For a cluster, list the admin port of every node, controllers too.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: moldau
    static_configs:
      - targets: ["127.0.0.1:9644"]
