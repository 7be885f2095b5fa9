#!/usr/bin/env python3
"""A whole exec provider, whose machines are directories on this host.

To reach a real cloud, put its calls in place of the bodies of add, remove,
machines and run. Usage: cluster-provider.py DIR
"""
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

request = json.load(sys.stdin)
cloud = Path(sys.argv[1])


def environment(machine_id):
    # These let several machines share one host. A real machine needs none of them.
    return dict(os.environ, COVEY_MACHINE_DIR=str(cloud / machine_id), COVEY_BIND="127.0.0.1:0", COVEY_NO_SERVICE="1")


def add(order):
    record = cloud / (order["key"] + ".json")
    if not record.exists():  # an order may come twice, with the same key
        cloud.mkdir(parents=True, exist_ok=True)
        machine = {"id": order["key"], "name": order["name"], "pool": order["pool"], "address": "127.0.0.1",
                   "cluster": request["cluster"], "cluster_id": request["cluster_id"]}
        record.with_suffix(".new").write_text(json.dumps(machine))
        record.with_suffix(".new").rename(record)
        # The script is the machine's user data. It holds a secret, so it stays off command lines.
        booting = subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                   env=environment(order["key"]), start_new_session=True, text=True)
        booting.stdin.write(order["script"])
        booting.stdin.close()
    return json.loads(record.read_text())


def remove(machine):
    home = cloud / machine["id"]

    def agent_runs():
        try:
            return str(home) in Path("/proc", (home / "pid").read_text().strip(), "cmdline").read_text()
        except OSError:
            return False

    if agent_runs():
        os.kill(int((home / "pid").read_text()), signal.SIGKILL)
    while agent_runs():
        time.sleep(0.02)
    if (home / "data").exists():
        subprocess.run([home / "covey", "stop-executors", "--data-dir", home / "data"], check=True, stdout=sys.stderr)
    shutil.rmtree(home, ignore_errors=True)
    (cloud / (machine["id"] + ".json")).unlink(missing_ok=True)


def machines():
    return [json.loads(record.read_text()) for record in cloud.glob("*.json")]


def run(machine, command, input_path):
    with open(input_path, "rb") as stdin:
        done = subprocess.run(["sh", "-c", command], stdin=stdin, capture_output=True, text=True,
                              env=environment(machine["id"]))
    if done.returncode != 0:
        return {"error": done.stderr or f"exit status {done.returncode}"}
    return {"output": done.stdout}


if request["op"] == "add":
    answer = {"machines": [add(order) for order in request["orders"]]}
elif request["op"] == "remove":
    for machine in request["machines"]:
        remove(machine)
    answer = {}
elif request["op"] == "list":
    answer = {"machines": machines()}
elif request["op"] == "run":
    answer = run(request["machine"], request["command"], request["input"])
else:
    answer = {"error": "unknown op " + request["op"]}
json.dump(answer, sys.stdout)
