name: contained
container:
  image: example.org/bench:nightly
  engine: podman
  mounts: ["/models:ro"]
  args: [--ulimit=memlock=-1]
  pull: false
command: [bench]
