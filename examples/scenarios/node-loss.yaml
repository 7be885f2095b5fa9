# A node is lost and its executors crowd onto the others. A replacement joins,
# but running executors never move by themselves: rebalance evens them out.
# Remove the last step to see the replacement stay empty.
nodes:
  - {name: w, count: 3, cores: 8, memory: 16g}
apps:
  - name: etl
    master: {cores: 1, placement: colocate}
    executors:
      worker: {count: 3, cores: 2}
steps:
  - scale: {app: etl, group: worker, count: 6}
  - remove_node: w-1
  - add_node: {name: w-4, cores: 8, memory: 16g}
  - rebalance: etl
