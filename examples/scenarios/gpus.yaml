# Four notebooks share one GPU, so the other three stay whole for training.
# The queue keeps both apps on the GPU nodes.
nodes:
  - {name: gpu, count: 2, cores: 16, memory: 64g, gpus: 2, labels: {gpu: true}}
  - {name: cpu, cores: 32, memory: 64g}
queues:
  - {name: ml, require: gpu=true, max_cores: 24}
apps:
  - name: notebooks
    queue: ml
    executors:
      kernel: {count: 4, cores: 1, memory: 4g, gpus: 0.25, strategy: pack}
  - name: train
    queue: ml
    executors:
      worker: {count: 3, cores: 4, memory: 16g, gpus: 1, strategy: pack}
