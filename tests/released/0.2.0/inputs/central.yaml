directions: {occupancy: higher}
shapes: {scan: [rows, cols]}
thresholds: {default: 5%, latency: 2%}
sol:
  bandwidth:
    - {value: 3350, unit: GB/s, scales_with: memory_clock}
  abs_latency:
    - {value: 1, scales_with: core_clock}
  tflops:
    - {value: 989, match: {dtype: fp4}}
rules:
  - {match: {name: matmul, host: a}, metric: latency, threshold: 1%, budget: 110 us}
  - {match: {name: scan}, gate: false}
max_drained: 2
request_expiry: 30d
# Last, since replay.py adds a webhook.
alerts:
  interval: 100ms
  dashboard_url: https://bench.example.org
  webhooks:
    chat: {url_file: chat.url}
    pager: {url_file: pager.url, format: json}
    morning: {url_file: morning.url, format: json, digest: "08:00", timezone: UTC}
