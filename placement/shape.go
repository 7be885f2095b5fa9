package placement

import (
	"fmt"
	"slices"
)

const (
	// More shapes than this hardly change where a GPU executor goes, and each costs time.
	maxShapes = 512
	// One huge request says little more about the next than a large one does.
	maxShapeWeightPerRequest = 100
	// Times the largest size and the number of shapes, this still fits in 63 bits.
	maxShapeWeight = 1 << 20
)

// gpuShape is a kind of GPU executor that the mesh has been asked for. Packing
// keeps room for the shapes that it has seen.
type gpuShape struct {
	MilliCores int64    `json:"milli_cores"`
	MemoryMiB  int64    `json:"memory_mib"`
	MilliGPUs  int64    `json:"milli_gpus"`
	Require    Selector `json:"require,omitempty"`
	// Weight counts the requests.
	Weight int64 `json:"weight"`
}

func (s gpuShape) key() string {
	return fmt.Sprintf("%q %d %d %d", s.Require, s.MilliGPUs, s.MilliCores, s.MemoryMiB)
}

func (e *editor) noteShape(g *group, requests int) {
	if g.current.Size.MilliGPUs == 0 || requests <= 0 {
		return
	}
	size := e.demandOf(g).size
	shape := gpuShape{size.MilliCores, size.MemoryMiB, size.MilliGPUs, g.require, int64(min(requests, maxShapeWeightPerRequest))}
	known, _ := e.shapes.Get(shape.key())
	if known.Weight == 0 && e.shapes.Len() >= maxShapes {
		rarest := slices.MinFunc(slices.Collect(e.shapes.Values()), func(a, b gpuShape) int { return int(a.Weight - b.Weight) })
		e.shapes = e.shapes.DeleteIn(e.batch, rarest.key())
	}
	shape.Weight = min(shape.Weight+known.Weight, maxShapeWeight)
	e.shapes = e.shapes.SetIn(e.batch, shape.key(), shape)
}
