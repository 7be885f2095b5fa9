# Spark standalone's two modes, side by side on four like nodes.
# "wide" ends with one executor on each node; "tight" with all four on one.
nodes:
  - {name: w, count: 4, cores: 16, memory: 32g}
apps:
  - name: wide
    executors:
      worker: {count: 4, cores: 2, memory: 4g, strategy: spread}
  - name: tight
    executors:
      worker: {count: 4, cores: 2, memory: 4g, strategy: consolidate}
