"""Counts the primes below a million on the Dask scheduler at HOST:PORT. See dask.yaml."""

import sys
from math import isqrt

from distributed import Client

LIMIT = 1_000_000
STEP = 50_000


def primes_from(start):
    numbers = range(max(start, 2), start + STEP)
    return sum(all(n % d for d in range(2, isqrt(n) + 1)) for n in numbers)


if len(sys.argv) != 2 or not sys.argv[1]:
    sys.exit("usage: dask-job.py HOST:PORT")
with Client(sys.argv[1]) as client:
    total = sum(client.gather(client.map(primes_from, range(0, LIMIT, STEP))))
    print(f"{total} primes below {LIMIT}")
