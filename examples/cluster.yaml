# A cluster on this machine, with real agents and no cost. Try it:
#   covey launch examples/cluster.yaml
#   covey run --name etl --count 6 -- sleep 600    # the pool grows
#   covey delete etl                               # and shrinks a minute later
#   covey destroy
name: trial
provider: local
head: {instance_type: t3.micro}
pools:
  workers: {instance_type: m5.large, min: 1, max: 4, autoscale: true, idle_after: 1m}
