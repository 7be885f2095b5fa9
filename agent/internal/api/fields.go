package api

import (
	"math"
	"time"

	"covey/placement"
	"covey/transport/wire"
)

// duration reads a field such as "30s".
func duration(field, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, wire.Errorf(wire.CodeInvalid, "%s: %q is not a duration such as 30s, 10m or 24h", field, text)
	}
	return d, nil
}

// milliCores reads an optional number of cores.
func milliCores(field string, cores *float64) (*int64, error) {
	if cores == nil {
		return nil, nil
	}
	milli := math.Round(*cores * placement.Milli)
	if milli < 0 || milli > placement.MaxMilliCores || math.Abs(milli-*cores*placement.Milli) > 1e-6 {
		return nil, wire.Errorf(wire.CodeInvalid, "%s must be from 0 to %d, in steps of 0.001", field, placement.MaxMilliCores/placement.Milli)
	}
	return new(int64(milli)), nil
}
