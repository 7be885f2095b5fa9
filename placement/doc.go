// Package placement decides where executors run.
//
// It holds covey's vocabulary (nodes, apps, resources, changes), the packing
// plan as an immutable [State], and the planner. Everything here is a pure
// function: times arrive as arguments, and no result depends on map order.
package placement
