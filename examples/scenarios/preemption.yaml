# A batch fills the mesh. An urgent app takes the room of two of its executors,
# and no more. A new node then takes those two in.
nodes:
  - {name: w, count: 2, cores: 8, memory: 16g}
apps:
  - name: batch
    executors:
      worker: {count: 8, cores: 2}
steps:
  - apply:
      name: urgent
      priority: 10
      executors:
        worker: {count: 1, cores: 4}
  - add_node: {name: extra, cores: 8, memory: 16g}
