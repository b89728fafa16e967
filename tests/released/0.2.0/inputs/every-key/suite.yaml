name: everything
description: Every key of a suite
schedule: "30 1 * * mon-fri"
timezone: Europe/Berlin
jitter: 10m
requires:
  {vendor: nvidia, model: "*H100*", architecture: sm_90, id: "GPU-*", memory: 80GB, count: 2, each: true}
conditions:
  wait: 10m
  idle: true
  max_utilization_pct: 10
  max_temperature_c: 45
  other_processes: ignore
  sample_every: 50ms
lock_clocks: 1410
source:
  git: https://example.org/kernels.git
  branch: [main, release]
  build: [[cmake, -B, build], [cmake, --build, build]]
  timeout: 1h30m
  cache: 5GiB
  incremental: true
  skip_measured: true
investigate: 2h
remote: {refs: ["refs/heads/release/*"], max_budget: 20m}
command: [build/bench, "--dtype={dtype}", "--m={m}", "{{m}}"]
args: ["--out={output_dir}/out.csv", "{device}", "{device_count}", "{commit}", "{branch}"]
env: {THREADS: "{m}", SOURCE: "{source_dir}"}
workdir: build
labels: {team: kernels}
sweep:
  dtype: [bf16, fp8]
  m: {from: 256, to: 1024, times: 4}
exclude: [{dtype: fp8, m: [256]}]
warmup: 1
passes: 3
validate: [build/validate]
timeout: 20m
directions: {occupancy: higher}
sol:
  bandwidth:
    - {value: 3350, unit: GB/s, match: {dtype: bf16}, scales_with: memory_clock, rated_mhz: 2619}
cases:
  - name: table
    output: ["{output_dir}/*.csv"]
    format: csv
    encoding: cp1252
    time_column: when
    host_column: machine
    label_column: [tile]
    date_order: dmy
    decimal: comma
  - name: text
    output: stderr
    args: ["--split={split}"]
    sweep: {split: {from: 2, to: 4, step: 2}}
    pattern: ['(?<name>\w+): (?<latency_ms>[\d.]+) ms']
