package placement

// Limits on what users may ask for. The amounts keep every sum far from overflow.
const (
	MaxExecutorsPerGroup = 100_000
	MaxGroupsPerApp      = 1_000
	MaxLabelsPerNode     = 256
	MaxNameBytes         = 63 // one DNS label, so that names fit in paths and host names
	MaxMilliCores        = 1_000_000 * Milli
	MaxMemoryMiB         = 1 << 30 // one PiB
	MaxGPUsPerNode       = 1_024
	MaxCustomAmount      = 1 << 40
	MaxFileBytes         = 1 << 30 // one shipped file
)
