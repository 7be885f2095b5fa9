// Package pqueue is a typed priority queue.
package pqueue

import "container/heap"

// Queue hands out its least item first.
type Queue[T any] struct{ h items[T] }

// New returns a queue in the given order. It takes over the slice.
func New[T any](order func(a, b T) int, initial ...T) *Queue[T] {
	q := &Queue[T]{items[T]{initial, order}}
	heap.Init(&q.h)
	return q
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.h.list) }

// Peek returns the least item of a queue that has one.
func (q *Queue[T]) Peek() T { return q.h.list[0] }

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	q.h.list = append(q.h.list, item)
	heap.Fix(&q.h, q.Len()-1)
}

// Pop removes and returns the least item of a queue that has one.
func (q *Queue[T]) Pop() T {
	least := q.Peek()
	heap.Pop(&q.h)
	return least
}

type items[T any] struct {
	list  []T
	order func(a, b T) int
}

func (h *items[T]) Len() int           { return len(h.list) }
func (h *items[T]) Less(i, j int) bool { return h.order(h.list[i], h.list[j]) < 0 }
func (h *items[T]) Swap(i, j int)      { h.list[i], h.list[j] = h.list[j], h.list[i] }
func (h *items[T]) Push(item any)      { h.list = append(h.list, item.(T)) }

// Pop returns nothing, which saves boxing an item that Queue.Pop already has.
func (h *items[T]) Pop() any {
	h.list = h.list[:len(h.list)-1]
	return nil
}
