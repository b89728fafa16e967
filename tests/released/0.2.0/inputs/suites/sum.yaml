name: sum
schedule: "02:00"
timezone: UTC
source: {git: ../repository, skip_measured: true}
command: [cat, result.json]
