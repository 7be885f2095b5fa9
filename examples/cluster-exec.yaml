# A provider of your own. This one keeps its machines on this host, and needs python3 and curl.
name: custom
provider: exec
head: {cores: 1, memory: 1g}
pools:
  workers: {cores: 1, memory: 512m, count: 1, max: 4, autoscale: true}
exec:
  command: [./cluster-provider.py, /tmp/covey-example-cloud]
