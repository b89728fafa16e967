name: unmatched
schedule: "02:00"
requires: {vendor: amd}
command: ["true"]
