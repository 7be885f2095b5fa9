package tree

import (
	"cmp"
	"iter"
)

// Diff yields, in order, the keys that were set or deleted between old and m.
// It skips the subtrees that they share, so its cost follows the size of the
// change. A key that was set to an equal value counts as changed.
func (m Map[K, V]) Diff(old Map[K, V]) iter.Seq[K] {
	return func(yield func(K) bool) {
		if m.root == old.root {
			return
		}
		a, b := make(cursor[K, V], 0, 32), make(cursor[K, V], 0, 32)
		a.push(m.root)
		b.push(old.root)
		for len(a) > 0 || len(b) > 0 {
			if key, differs := advance(&a, &b); differs && !yield(key) {
				return
			}
		}
	}
}

// Same reports whether m and other are the very same version.
func (m Map[K, V]) Same(other Map[K, V]) bool { return m.root == other.root }

// cursor is what remains of a walk, with the smallest keys on top.
type cursor[K cmp.Ordered, V any] []part[K, V]

// part is a whole subtree, or only the entry at its root.
type part[K cmp.Ordered, V any] struct {
	node  *node[K, V] // not embedded: that would copy every method for each kind of map
	whole bool
}

func (c *cursor[K, V]) push(n *node[K, V]) {
	if n != nil {
		*c = append(*c, part[K, V]{n, true})
	}
}

func (c *cursor[K, V]) top() part[K, V] {
	if len(*c) == 0 {
		return part[K, V]{}
	}
	return (*c)[len(*c)-1]
}

func (c *cursor[K, V]) pop() *node[K, V] {
	n := c.top().node
	*c = (*c)[:len(*c)-1]
	return n
}

func (c *cursor[K, V]) open() {
	n := c.pop()
	c.push(n.right)
	*c = append(*c, part[K, V]{n, false})
	c.push(n.left)
}

func advance[K cmp.Ordered, V any](a, b *cursor[K, V]) (key K, differs bool) {
	switch x, y := a.top(), b.top(); {
	case x == y:
		a.pop()
		b.pop()
	case x.whole && (!y.whole || x.node.size >= y.node.size):
		a.open()
	case y.whole:
		b.open()
	case y.node == nil || x.node != nil && x.node.key < y.node.key:
		return a.pop().key, true
	case x.node == nil || y.node.key < x.node.key:
		return b.pop().key, true
	default:
		return x.node.key, a.pop().value != b.pop().value
	}
	return key, false
}
