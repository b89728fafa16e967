name: tiles
schedule: "01:00"
timezone: UTC
requires: {vendor: nvidia}
source: {git: ../repository, branch: trunk}
command: [cat, result.json]
remote: true
cases: [{name: matmul}]
