# A master and four executors that need nothing but sh. Try it with:
#   covey dev examples/hello.yaml
name: hello
master:
  command: |
    echo "the master is up on $COVEY_NODE"
    while sleep 3600; do :; done
  cores: 0.5
  memory: 64m
  placement: colocate         # on a node that also runs an executor
executors:
  worker:
    command: |
      round=0
      while round=$((round + 1)); do
        echo "hello from $COVEY_NODE, round $round"
        sleep 5
      done
    count: 4
    cores: 1
    memory: 64m
