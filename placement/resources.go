package placement

import (
	"maps"
	"strconv"
)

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

// normal returns a copy without zero amounts, so that equal amounts are deeply equal.
func (r Resources) normal() Resources {
	r.Custom = maps.Clone(r.Custom)
	maps.DeleteFunc(r.Custom, func(_ string, amount int64) bool { return amount == 0 })
	if len(r.Custom) == 0 {
		r.Custom = nil
	}
	return r
}

// plus returns r with other added the given number of times; -1 subtracts.
func (r Resources) plus(other Resources, times int64) Resources {
	r.MilliCores += times * other.MilliCores
	r.MemoryMiB += times * other.MemoryMiB
	r.MilliGPUs += times * other.MilliGPUs
	if len(other.Custom) == 0 {
		return r
	}
	sum := make(map[string]int64, len(other.Custom))
	maps.Copy(sum, r.Custom)
	for name, amount := range other.Custom {
		if sum[name] += times * amount; sum[name] == 0 {
			delete(sum, name)
		}
	}
	if r.Custom = sum; len(sum) == 0 {
		r.Custom = nil
	}
	return r
}

func (r Resources) equal(other Resources) bool {
	return r.MilliCores == other.MilliCores && r.MemoryMiB == other.MemoryMiB &&
		r.MilliGPUs == other.MilliGPUs && maps.Equal(r.Custom, other.Custom)
}

// check returns the app file's key of the first amount that is out of range.
func (r Resources) check() (key string, err error) {
	switch {
	case r.MilliCores < 0 || r.MilliCores > MaxMilliCores:
		return "cores", invalid("cores must be between 0.001 and %d", MaxMilliCores/Milli)
	case r.MemoryMiB < 0 || r.MemoryMiB > MaxMemoryMiB:
		return "memory", invalid("memory must be between 1 MiB and 1 PiB")
	case r.MilliGPUs < 0 || r.MilliGPUs > MaxGPUsPerNode*Milli:
		return "gpus", invalid("gpus must be between 0 and %d", MaxGPUsPerNode)
	case r.MilliGPUs > Milli && r.MilliGPUs%Milli != 0:
		return "gpus", invalid("%s gpus is neither whole devices nor a share of one", milliText(r.MilliGPUs))
	case len(r.Custom) > maxCustomResources:
		return "resources", invalid("%d resources are more than the limit of %d", len(r.Custom), maxCustomResources)
	}
	for _, name := range sortedKeys(r.Custom) {
		if err := checkName("resource", name, resourceNamePattern, "letters, digits, ., /, - and _"); err != nil {
			return "resources", err
		}
		if amount := r.Custom[name]; amount < 0 || amount > MaxCustomAmount {
			return "resources", invalid("the amount of %s must be between 0 and %d", name, int64(MaxCustomAmount))
		}
	}
	return "", nil
}

func milliText(amount int64) string {
	return strconv.FormatFloat(float64(amount)/Milli, 'f', -1, 64)
}
