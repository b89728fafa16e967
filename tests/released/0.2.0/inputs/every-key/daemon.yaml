# The settings of the agent and of the aggregator. No daemon would take them all at once.
data: data
host: gpu-01
suites: no-suites
suites_git: {url: "https://example.org/suites.git", branch: main, path: suites, interval: 5m}
lock_dir: locks
sysfs: sys
kernel_log: kmsg
health_interval: 5m
on_fault: drain-slurm-node drain
on_recovery: drain-slurm-node resume
health_dry_run: true
max_drained: 10%
driver_timeout: 30s
telemetry: 10s
android_targets: {"adreno-7*": gpu-adreno}
upstream: [https://bench-1.example.org:8470, https://bench-2.example.org:8470]
token_file: agent.token
ca_file: ca.crt
listen: 127.0.0.1:8470
tls_cert: tls.crt
tls_key: tls.key
allow_anonymous: false
max_connections: 1000
idle-timeout: 2m
max_import_size: 1G
max_new_series: 1000
max_host_series: 100000
max_waiting_requests: 5
request_expiry: 1h
request_silence: 1m
max_future: 2d
max_size: 20GiB
keep_telemetry: 36h
keep_minute_summaries: 52w
keep_logs: forever
keep_replicated: 30d
clickhouse: https://benchd@clickhouse.example.org:8443/benchd
clickhouse_password_file: clickhouse.password
clickhouse_ca_file: ca.crt
directions: {occupancy: higher}
shapes: {scan: [rows, cols]}
thresholds: {default: 5%, latency: 2}
rules:
  - {match: {name: matmul, dtype: ""}, metric: latency, threshold: 1%, budget: 250 ms}
  - {metric: bandwidth, budget: ">= 40 GB/s"}
  - {match: {name: flaky}, gate: false}
sol:
  bandwidth:
    - {value: 3350, unit: GB/s, match: {dtype: bf16}, scales_with: core_clock, rated_mhz: 1980}
alerts:
  grace: 2h
  interval: 1m
  max_age: 30d
  branches: [main, "release/*"]
  dashboard_url: https://bench.example.org:8470
  webhooks:
    chat: {url: https://chat.example.org/hook, format: slack, kinds: [incident, failing, overdue, health, budget]}
    morning: {url_file: morning.url, format: json, digest: "08:00", timezone: UTC, ca_file: ca.crt}
