# Labels are hard and locality is soft. The app wants to be on db-1, which holds
# one executor. After 10s its rack will do, and after 20s any node, but never
# one without an SSD: the fourth executor waits although "spinning" is empty.
# Remove a wait, or both, to see the earlier plans.
nodes:
  - {name: db-1, cores: 4, memory: 8g, labels: {rack: r1, disk: ssd}}
  - {name: neighbour, cores: 4, memory: 8g, labels: {rack: r1, disk: ssd}}
  - {name: spinning, cores: 4, memory: 8g, labels: {rack: r1, disk: hdd}}
  - {name: far, cores: 4, memory: 8g, labels: {rack: r2, disk: ssd}}
apps:
  - name: scan
    executors:
      worker:
        count: 4
        cores: 4
        require: disk=ssd
        near: {nodes: [db-1], relax_after: 10s}
steps:
  - wait: 10s
  - wait: 10s
