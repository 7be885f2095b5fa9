package placement

// Milli is the number of thousandths in one core or one GPU.
const Milli = 1000

// Resources is an amount of everything that a node offers or an executor takes.
type Resources struct {
	MilliCores int64 `json:"milli_cores,omitzero"`
	MemoryMiB  int64 `json:"memory_mib,omitzero"`
	// MilliGPUs is a multiple of Milli for whole devices, or less for a share of one.
	MilliGPUs int64            `json:"milli_gpus,omitzero"`
	Custom    map[string]int64 `json:"custom,omitempty"`
}
