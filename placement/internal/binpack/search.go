package binpack

import "slices"

// The search counts its work in comparisons of items, so that its result does
// not depend on the machine. The bound keeps a pass under about 0.1 s.
const (
	workPerSize = 40_000 // for each different size of item
	maxWork     = 10_000_000
)

const (
	// Prices rise slowly, so that exchanges which gain room are tried before those that lose some.
	turnsToDouble = 32
	// A varying rest, in turns, keeps two items from ejecting each other for ever.
	longestRest = 3
)

// search puts loose items back by ejecting others. An item grows dearer with
// each turn that it is loose, so the hard ones end up packed and the easy ones move.
type search struct {
	*packing
	price []int64
	// settledUntil keeps an item from being ejected right after it was put in.
	settledUntil []int
	turn, work   int
	room         []int64
}

func newSearch(p *packing) *search {
	bySize := func(a, b Item) int { return slices.Compare(a.Size, b.Size) }
	sizes := len(slices.CompactFunc(slices.SortedFunc(slices.Values(p.items), bySize), func(a, b Item) bool { return bySize(a, b) == 0 }))
	return &search{packing: p, price: slices.Clone(p.bulk), settledUntil: make([]int, len(p.items)),
		work: min(maxWork, workPerSize*sizes), room: make([]int64, len(p.scale))}
}

// exchange puts a loose item in a bin in place of up to two others.
type exchange struct {
	bin     int
	ejected [2]int
	cost    int64
}

const nobody = -1

// absorb reports whether it packed all the loose items into the open bins.
func (s *search) absorb(loose []int) bool {
	if !s.roomFor(loose) {
		return false
	}
	for len(loose) > 0 && s.work > 0 {
		s.turn++
		s.work -= len(loose) + len(s.open)
		for _, item := range loose {
			s.price[item] += 1 + s.bulk[item]/turnsToDouble
		}
		at := s.turn % len(loose)
		item := loose[at]
		best := s.cheapest(item)
		if best.bin == Unpacked {
			continue
		}
		loose = slices.Delete(loose, at, at+1)
		for _, other := range best.ejected {
			if other != nobody {
				s.take(other)
				loose = append(loose, other)
			}
		}
		s.put(item, best.bin)
		s.settledUntil[item] = s.turn + s.turn%longestRest
	}
	return len(loose) == 0
}

// cheapest returns the best exchange that ejects no more than the item is worth.
func (s *search) cheapest(item int) exchange {
	best := exchange{bin: Unpacked, cost: s.price[item] + 1}
	// Starting at a different bin each turn spreads the ties.
	for i := range s.open {
		bin := s.open[(i+s.turn)%len(s.open)]
		if !s.items[item].Allowed[bin] {
			continue
		}
		if fits(s.items[item].Size, s.free[bin]) {
			return exchange{bin, [2]int{nobody, nobody}, 0}
		}
		s.improve(&best, item, bin)
	}
	return best
}

// improve replaces best with any cheaper exchange in the bin.
func (s *search) improve(best *exchange, item, bin int) {
	size, content := s.items[item].Size, s.content[bin]
	s.work -= len(content)
	for i, first := range content {
		if s.price[first] >= best.cost || !s.mayEject(first, item) {
			continue
		}
		for d := range s.room {
			s.room[d] = size[d] - s.free[bin][d] - s.items[first].Size[d] // what is still short
		}
		if slices.Max(s.room) <= 0 {
			*best = exchange{bin, [2]int{first, nobody}, s.price[first]}
			continue
		}
		s.work -= len(content) - i
		for _, second := range content[i+1:] {
			if cost := s.price[first] + s.price[second]; cost < best.cost && fits(s.room, s.items[second].Size) && s.mayEject(second, item) {
				*best = exchange{bin, [2]int{first, second}, cost}
			}
		}
	}
}

func (s *search) mayEject(packed, loose int) bool {
	return s.settledUntil[packed] < s.turn && (s.bulk[packed] != s.bulk[loose] || !slices.Equal(s.items[packed].Size, s.items[loose].Size))
}
