package tree

import "cmp"

// Batch makes a run of edits cheaper: nodes that it has already copied are
// changed in place. Only the newest map of the run stays valid, so take a new
// Batch before editing a map that anyone still reads. A nil Batch copies always.
type Batch struct {
	_ byte // pointers to empty structs may be equal
}

// Set returns the map with value under key.
func (m Map[K, V]) Set(key K, value V) Map[K, V] { return m.SetIn(nil, key, value) }

// Delete returns the map without key.
func (m Map[K, V]) Delete(key K) Map[K, V] { return m.DeleteIn(nil, key) }

// SetIn is Set as part of a batch.
func (m Map[K, V]) SetIn(b *Batch, key K, value V) Map[K, V] {
	return Map[K, V]{m.root.set(b, key, &value)}
}

// DeleteIn is Delete as part of a batch.
func (m Map[K, V]) DeleteIn(b *Batch, key K) Map[K, V] {
	if _, ok := m.Get(key); !ok {
		return m
	}
	return Map[K, V]{m.root.delete(b, key)}
}

func (n *node[K, V]) own(b *Batch) *node[K, V] {
	if b != nil && n.batch == b {
		return n
	}
	clone := *n
	clone.batch = b
	return &clone
}

func (n *node[K, V]) set(b *Batch, key K, value *V) *node[K, V] {
	if n == nil {
		return &node[K, V]{key: key, value: value, size: 1, batch: b}
	}
	n = n.own(b)
	switch c := cmp.Compare(key, n.key); {
	case c < 0:
		n.left = n.left.set(b, key, value)
	case c > 0:
		n.right = n.right.set(b, key, value)
	default:
		n.value = value
	}
	return n.balance(b)
}

func (n *node[K, V]) delete(b *Batch, key K) *node[K, V] {
	c := cmp.Compare(key, n.key)
	if c == 0 && n.left == nil {
		return n.right
	}
	if c == 0 && n.right == nil {
		return n.left
	}
	n = n.own(b)
	switch {
	case c < 0:
		n.left = n.left.delete(b, key)
	case c > 0:
		n.right = n.right.delete(b, key)
	default:
		next := n.right
		for next.left != nil {
			next = next.left
		}
		n.key, n.value = next.key, next.value
		n.right = n.right.delete(b, n.key)
	}
	return n.balance(b)
}

// The only integer pair that keeps a weight-balanced tree valid under both
// insertion and deletion (Hirai and Yamamoto, 2011).
const (
	maxImbalance   = 3
	doubleRotation = 2
)

func (n *node[K, V]) weight() int { return n.len() + 1 }

// balance and the rotations take a node that the edit already owns.
func (n *node[K, V]) balance(b *Batch) *node[K, V] {
	switch left, right := n.left.weight(), n.right.weight(); {
	case right > maxImbalance*left:
		if n.right.left.weight() >= doubleRotation*n.right.right.weight() {
			n.right = n.right.own(b).rotateRight(b)
		}
		return n.rotateLeft(b)
	case left > maxImbalance*right:
		if n.left.right.weight() >= doubleRotation*n.left.left.weight() {
			n.left = n.left.own(b).rotateLeft(b)
		}
		return n.rotateRight(b)
	default:
		n.size = left + right - 1
		return n
	}
}

func (n *node[K, V]) rotateLeft(b *Batch) *node[K, V] {
	top := n.right.own(b)
	n.right, top.left = top.left, n
	n.size = n.left.len() + n.right.len() + 1
	top.size = n.size + top.right.len() + 1
	return top
}

func (n *node[K, V]) rotateRight(b *Batch) *node[K, V] {
	top := n.left.own(b)
	n.left, top.right = top.right, n
	n.size = n.left.len() + n.right.len() + 1
	top.size = n.size + top.left.len() + 1
	return top
}
