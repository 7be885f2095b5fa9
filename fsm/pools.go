package fsm

// Pools is the state of a launched cluster's node pools.
type Pools struct{}
