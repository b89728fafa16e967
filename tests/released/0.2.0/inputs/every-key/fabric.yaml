name: pairs
schedule: "0 4 * * sun"
slurm: {nodes: 2}
fabric: {metric: busbw, where: [size_bytes=1073741824], threshold: 7%, expect: 360}
command: [all_reduce_perf]
