package placement

// judgePacking ranks a host by the usable room that one more executor leaves:
// the least GPU made unusable, then a node in use before an empty one, then, of
// empty ones, that which takes most of the batch, then the tightest fit.
func (c *chooser) judgePacking(h *host) candidate {
	judged := candidate{host: h}
	if c.gpus != nil {
		judged.rank[0], judged.devices = c.gpus.growth(h, c.demand.size)
	}
	if h.empty() {
		judged.rank[1], judged.rank[2] = 1, -int64(h.holds(c.demand, c.want))
	}
	judged.rank[3] = h.slack(c.demand.size)
	return judged
}

// overreaches reports whether the next choice opens a node for more executors
// than are left, so that a smaller one might do.
func (c *chooser) overreaches(left int) bool {
	best, ok := c.best()
	return ok && c.spec.Strategy == Pack && c.spec.SpreadBy == "" && c.gpus == nil && -best.rank[2] > int64(left)
}

// slack measures what is left of the host after one more executor: the sum of
// the squares of each resource's free share, which a lopsided rest makes large.
func (h *host) slack(size Resources) (sum int64) {
	const whole = 1 << 20
	add := func(free, capacity int64) {
		if capacity > 0 {
			share := free * whole / capacity
			sum += share * share
		}
	}
	add(h.freeCores()-size.MilliCores, h.Capacity.MilliCores)
	add(h.freeMemory()-size.MemoryMiB, h.Capacity.MemoryMiB)
	add(h.Capacity.MilliGPUs-h.used.MilliGPUs-size.MilliGPUs, h.Capacity.MilliGPUs)
	for name, capacity := range h.Capacity.Custom {
		add(capacity-h.used.Custom[name]-size.Custom[name], capacity)
	}
	return sum
}
