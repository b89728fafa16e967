name: cluster
investigate: false
slurm:
  partition: gpu
  nodes: [gpu-01, gpu-07]
  gpus_per_node: 8
  tasks_per_node: 8
  args: [--exclusive]
  srun: [--mpi=pmix]
  time: 30m
  wait: 2h
  lease: 2m
  benchd: /opt/benchd/bin/benchd
command: [all_reduce_perf]
