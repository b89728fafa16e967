name: phone
schedule: every 10m
requires: {vendor: android}
android: {push: [phone.yaml], taskset: f0, clean: false, cases: phone-cases}
command: [bench, --flagfile=flagfile]
