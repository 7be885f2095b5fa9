# An array of 20 tasks, which run in waves where the mesh has room for fewer.
#   covey apply examples/batch.yaml --detach
#   covey wait primes && covey logs primes
name: primes
executors:
  task:
    command: ./batch-task.sh  # takes its share from COVEY_INDEX
    files: [batch-task.sh]
    env: {STEP: 5000}
    count: 20
    cores: 1
    memory: 64m
    restart: on-failure       # or never, for work that must not run twice
    max_tries: 3
