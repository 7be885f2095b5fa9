// Package placement decides where executors run.
//
// It holds covey's vocabulary (nodes, apps, resources, changes), the packing
// plan as an immutable [State], and the planner. Everything here is a pure
// function: times arrive as arguments, and no result depends on map order.
//
// Inside, a State is a ledger of hosts, and of apps with groups of records. A
// record is one copy: an executor or a master as it was placed once. An editor
// changes a ledger, and a pass is an editor that chooses the changes. Between
// passes, a waitingRoom remembers which apps are worth another try.
package placement
