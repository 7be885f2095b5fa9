#!/bin/sh
# Counts the primes in one stretch of numbers. See batch.yaml.
set -eu
from=$((COVEY_INDEX * STEP))
to=$((from + STEP - 1))
echo "$(seq "$from" "$to" | factor | awk 'NF == 2' | wc -l) primes from $from to $to"
