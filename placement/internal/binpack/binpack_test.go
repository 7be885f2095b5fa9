package binpack

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSearchFindsWhatFirstFitMisses(t *testing.T) {
	var items []Item
	for _, size := range []int64{4, 4, 3, 3, 3, 3} {
		items = append(items, Item{[]int64{size}, []bool{true, true, true}})
	}
	for _, bins := range []int{2, 3} {
		got := Pack(items, slices.Repeat([]Bin{{Room: []int64{10}}}, bins))
		if used := slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(used, []int{0, 1}) {
			t.Errorf("with %d bins: %v", bins, got)
		}
	}
}

func TestNoBinIsOverfilledOrForbidden(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 30 {
		bins, items := make([]Bin, 8), make([]Item, 5+random.IntN(25))
		for i := range bins {
			bins[i] = Bin{[]int64{5 + random.Int64N(10), 5 + random.Int64N(10)}, random.IntN(4) == 0}
		}
		for i := range items {
			items[i].Size = []int64{1 + random.Int64N(6), random.Int64N(6)}
			for range bins {
				items[i].Allowed = append(items[i].Allowed, random.IntN(4) > 0)
			}
		}
		for i, b := range Pack(items, bins) {
			if b == Unpacked {
				continue
			}
			bins[b].Room[0] -= items[i].Size[0]
			bins[b].Room[1] -= items[i].Size[1]
			if !items[i].Allowed[b] || slices.Min(bins[b].Room) < 0 {
				t.Fatalf("item %d may not be in bin %d", i, b)
			}
		}
	}
}
