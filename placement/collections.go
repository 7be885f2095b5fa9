package placement

import (
	"cmp"
	"maps"
	"slices"

	"covey/placement/tree"
)

func setOrDelete[K cmp.Ordered, V any](b *tree.Batch, m tree.Map[K, V], key K, value V, set bool) tree.Map[K, V] {
	if set {
		return m.SetIn(b, key, value)
	}
	return m.DeleteIn(b, key)
}

func mark[K cmp.Ordered](b *tree.Batch, m tree.Map[K, struct{}], key K, member bool) tree.Map[K, struct{}] {
	return setOrDelete(b, m, key, struct{}{}, member)
}

// addTo keeps a count under key, and no entry for zero.
func addTo[K cmp.Ordered](b *tree.Batch, m tree.Map[K, int], key K, n int) tree.Map[K, int] {
	old, _ := m.Get(key)
	return setOrDelete(b, m, key, old+n, old+n != 0)
}

// one counts a condition, for sums and sort keys.
func one(when bool) int {
	if when {
		return 1
	}
	return 0
}

func keysOf[V any](m tree.Map[string, V]) []string {
	keys := make([]string, 0, m.Len())
	for key := range m.All() {
		keys = append(keys, key)
	}
	return keys
}

// cloneList and cloneMap return nil for an empty one, so that like values are deeply equal.
func cloneList[S ~[]E, E any](list S) S {
	if len(list) == 0 {
		return nil
	}
	return slices.Clone(list)
}

func cloneMap[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return maps.Clone(m)
}

func sortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key) // slices.Sorted allocates four times for one key
	}
	slices.Sort(keys)
	return keys
}

// every stops at the first item that fails.
func every[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
