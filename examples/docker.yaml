# Two web servers in containers. Each node needs a Docker engine that the
# executor user may use. Untested against a real engine: see docs/guides/container.md.
#   covey apply examples/docker.yaml --timeout 5m
#   curl "http://$(covey endpoints web http | head -n 1)/"
name: web
executors:
  nginx:
    # The engine owns the container, so the limits are passed on, and one that a killed client left is removed first.
    command: |
      name="covey-$COVEY_NODE-$COVEY_EXECUTOR_ID"
      docker rm --force "$name" >/dev/null 2>&1
      exec docker run --rm --init --name "$name" \
        --cpus "$COVEY_CORES" --memory "${COVEY_MEMORY_MIB}m" \
        --publish "$COVEY_PORT_HTTP:80" nginx:alpine
    count: 2
    cores: 0.5
    memory: 128m
    ports: [http]
    health: {http: {port: http}, grace: 5m}   # the first start pulls the image
    stop_timeout: 30s
