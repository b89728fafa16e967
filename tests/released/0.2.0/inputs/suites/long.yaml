name: long
schedule: "03:00"
timezone: UTC
cases:
  - {name: first, command: [echo, '{"name": "first", "steps": 17}']}
  - name: second
    command: [sh, -c, 'touch ../begun; until [ -e ../go ]; do sleep 0.05; done; echo "{\"steps\": 18}"']
