// Package binpack puts items with several sizes into few bins. It builds a
// first packing, largest item first, and then tries to close one bin after
// another with a search whose work is bounded. The result depends on nothing
// but the problem.
package binpack

import (
	"cmp"
	"slices"
)

// Item is one thing to pack.
type Item struct {
	// Size has one amount for each dimension.
	Size []int64
	// Allowed tells, by bin, where the item may go.
	Allowed []bool
}

// Bin is one place to pack into.
type Bin struct {
	Room []int64
	// InUse means that putting items here opens no new bin.
	InUse bool
}

// Unpacked stands for the bin of an item that found none.
const Unpacked = -1

// Pack returns each item's bin. Of equal bins it prefers the earlier.
func Pack(items []Item, bins []Bin) []int {
	if len(items) == 0 {
		return nil
	}
	p := newPacking(items, bins)
	left := p.firstFit()
	best := slices.Clone(p.binOf)
	s := newSearch(p)
	for s.absorb(left) {
		copy(best, p.binOf)
		var ok bool
		if left, ok = p.closeLightest(); !ok {
			break
		}
	}
	return best
}

type packing struct {
	items   []Item
	bins    []Bin
	bulk    []int64 // each item's sizes as one number
	binOf   []int
	content [][]int
	free    [][]int64
	open    []int // the bins that items may go to
	scale   []int64
}

func newPacking(items []Item, bins []Bin) *packing {
	p := &packing{items: items, bins: bins, content: make([][]int, len(bins)), scale: make([]int64, len(items[0].Size))}
	for _, b := range bins {
		p.free = append(p.free, slices.Clone(b.Room))
		for d, room := range b.Room {
			p.scale[d] = max(p.scale[d], room)
		}
	}
	for _, item := range items {
		p.bulk, p.binOf = append(p.bulk, 1+p.measure(item.Size)), append(p.binOf, Unpacked)
	}
	return p
}

// measure sums the amounts as shares of the largest bin.
func (p *packing) measure(amounts []int64) (sum int64) {
	const whole = 1 << 16
	for d, amount := range amounts {
		if p.scale[d] > 0 {
			sum += min(amount, p.scale[d]) * whole / p.scale[d]
		}
	}
	return sum
}

func fits(size, room []int64) bool {
	for d, amount := range size {
		if amount > 0 && amount > room[d] {
			return false
		}
	}
	return true
}

func (p *packing) put(item, bin int) {
	p.binOf[item], p.content[bin] = bin, append(p.content[bin], item)
	for d, amount := range p.items[item].Size {
		p.free[bin][d] -= amount
	}
}

func (p *packing) take(item int) {
	bin := p.binOf[item]
	p.binOf[item], p.content[bin] = Unpacked, slices.DeleteFunc(p.content[bin], func(other int) bool { return other == item })
	for d, amount := range p.items[item].Size {
		p.free[bin][d] += amount
	}
}

// firstFit fills the bins in use, tightest first, then the others, largest
// first. It returns the items left over that some bin could hold alone.
func (p *packing) firstFit() (left []int) {
	order, rank := indexes(len(p.bins)), make([]int64, len(p.bins))
	for i, b := range p.bins {
		if rank[i] = -p.measure(b.Room); b.InUse {
			rank[i] = -rank[i] - 1<<40
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank[a], rank[b]) })
	largestFirst := indexes(len(p.items))
	slices.SortStableFunc(largestFirst, func(a, b int) int { return cmp.Compare(p.bulk[b], p.bulk[a]) })
	for _, i := range largestFirst {
		item := p.items[i]
		if at := slices.IndexFunc(order, func(b int) bool { return item.Allowed[b] && fits(item.Size, p.free[b]) }); at >= 0 {
			p.put(i, order[at])
		} else if slices.ContainsFunc(order, func(b int) bool { return item.Allowed[b] && fits(item.Size, p.bins[b].Room) }) {
			left = append(left, i)
		}
	}
	p.open = slices.DeleteFunc(order, func(b int) bool { return len(left) == 0 && !p.bins[b].InUse && len(p.content[b]) == 0 })
	return left
}

// closeLightest empties the newly opened bin with the least in it, and returns its items.
func (p *packing) closeLightest() (items []int, ok bool) {
	lightest, least := -1, int64(0)
	for _, b := range p.open {
		var load int64
		for _, item := range p.content[b] {
			load += p.bulk[item]
		}
		if !p.bins[b].InUse && (lightest < 0 || load <= least) {
			lightest, least = b, load
		}
	}
	if lightest < 0 {
		return nil, false
	}
	items = slices.Clone(p.content[lightest])
	for _, item := range items {
		p.take(item)
	}
	p.open = slices.DeleteFunc(p.open, func(b int) bool { return b == lightest })
	return items, true
}

// roomFor reports whether the open bins have, in sum, the room that the items need.
func (p *packing) roomFor(items []int) bool {
	for d := range p.scale {
		var spare int64
		for _, b := range p.open {
			spare += max(0, p.free[b][d])
		}
		for _, item := range items {
			spare -= p.items[item].Size[d]
		}
		if spare < 0 {
			return false
		}
	}
	return true
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
