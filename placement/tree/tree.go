// Package tree is a persistent ordered map. An edit returns a new map that
// shares all but O(log n) nodes with the old one, so keeping a version is free
// and any number of goroutines may read it.
package tree

import (
	"cmp"
	"iter"
)

// Map is an immutable map ordered by key. The zero value is empty.
type Map[K cmp.Ordered, V any] struct{ root *node[K, V] }

type node[K cmp.Ordered, V any] struct {
	key K
	// value is a pointer so that path copying is cheap and Diff can tell a rewritten entry.
	value       *V
	left, right *node[K, V]
	size        int
	batch       *Batch
}

func (n *node[K, V]) len() int {
	if n == nil {
		return 0
	}
	return n.size
}

// Len returns the number of entries.
func (m Map[K, V]) Len() int { return m.root.len() }

// Get returns the value under key.
func (m Map[K, V]) Get(key K) (value V, ok bool) {
	for n := m.root; n != nil; {
		switch c := cmp.Compare(key, n.key); {
		case c < 0:
			n = n.left
		case c > 0:
			n = n.right
		default:
			return *n.value, true
		}
	}
	return value, false
}

// At returns the entry that has rank smaller keys. It panics unless 0 <= rank < Len.
func (m Map[K, V]) At(rank int) (K, V) {
	for n := m.root; ; {
		switch left := n.left.len(); {
		case rank < left:
			n = n.left
		case rank > left:
			n, rank = n.right, rank-left-1
		default:
			return n.key, *n.value
		}
	}
}

// All yields every entry in key order.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.root.each(yield) }
}

// Values yields every value in key order.
func (m Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		m.root.each(func(_ K, value V) bool { return yield(value) })
	}
}

// From yields, in key order, the entries whose keys are at least first.
func (m Map[K, V]) From(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.root.from(first, yield) }
}

func (n *node[K, V]) each(yield func(K, V) bool) bool {
	return n == nil || n.left.each(yield) && yield(n.key, *n.value) && n.right.each(yield)
}

func (n *node[K, V]) from(first K, yield func(K, V) bool) bool {
	if n == nil {
		return true
	}
	if n.key < first {
		return n.right.from(first, yield)
	}
	return n.left.from(first, yield) && yield(n.key, *n.value) && n.right.each(yield)
}
