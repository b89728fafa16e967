name: gemm
schedule: "02:00"
timezone: UTC
requires: {vendor: nvidia, count: 2}
lock_clocks: true
source: {git: ../repository, branch: trunk}
passes: 2
sol: {latency: [{value: 100, unit: us}]}
cases:
  - {name: good, command: [cat, result.json]}
  - {name: crash, command: [sh, -c, "echo out of memory >&2; kill -KILL $$"]}
  - {name: wrong, command: [cat, result.json], validate: ["false"]}
