package cluster

import "testing"

func TestInstanceTypesHaveTheirPublishedShapes(t *testing.T) {
	for name, want := range map[string]Shape{
		"t3.micro":    {2000, 1024, 0, "amd64"},
		"T3.Medium":   {2000, 4096, 0, "amd64"},
		"m6g.large":   {2000, 8192, 0, "arm64"},
		"g5.12xlarge": {48000, 196608, 4, "amd64"},
		"t3":          {},
		"":            {},
	} {
		if got, ok := Instance(name); got != want || ok != (want != Shape{}) {
			t.Errorf("Instance(%q) = %v, %v; want %v", name, got, ok, want)
		}
	}
	for _, name := range InstanceTypes() {
		if s, ok := Instance(name); !ok || s.MilliCores == 0 || s.MemoryMiB == 0 || s.Arch == "" {
			t.Errorf("the row of %s reads as %v", name, s)
		}
	}
}

func TestStatedSizesWinOverTheInstanceType(t *testing.T) {
	spec := Spec{Pools: map[string]Pool{
		"big":  {Max: 1, Machine: Machine{InstanceType: "m5.large", MemoryMiB: 100, Zones: []string{"a", "b"}}},
		"none": {Max: 0},
	}}
	nodes := spec.Nodes()
	if len(nodes) != 3 || !nodes[0].MastersOnly {
		t.Fatalf("want a head for masters and a node for each zone, got %+v", nodes)
	}
	if n := nodes[2]; n.Capacity.MilliCores != 2000 || n.Capacity.MemoryMiB != 100 || n.Labels["zone"] != "b" || n.Labels["pool"] != "big" {
		t.Errorf("got %+v", n)
	}
}
