"""Prints how many workers the Dask scheduler wants. It runs beside the scheduler; see dask.yaml."""

import json
import os
from http.client import HTTPConnection

scheduler = HTTPConnection(os.environ["COVEY_HOST"], int(os.environ["COVEY_PORT_UI"]), timeout=20)
scheduler.request("GET", "/api/v1/adaptive_target")
print(json.load(scheduler.getresponse())["workers"])
