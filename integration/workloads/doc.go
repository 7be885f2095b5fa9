// Package workloads tests real work on the built binary: masters, updates,
// batch jobs, output, limits, shipped files, autoscaling, and the examples.
package workloads
