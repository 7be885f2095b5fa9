package placement

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestValidateNamesTheKeyAtFault(t *testing.T) {
	digest := strings.Repeat("a", 64)
	for key, spoil := range map[string]func(*GroupSpec){
		"count":            func(g *GroupSpec) { g.Count = 4294967295 },
		"memory":           func(g *GroupSpec) { g.Size.MemoryMiB = 1 << 42 },
		"cores":            func(g *GroupSpec) { g.AllCores = true },
		"gpus":             func(g *GroupSpec) { g.Size.MilliGPUs = 1500 },
		"resources":        func(g *GroupSpec) { g.Size.Custom = map[string]int64{"licence": -1} },
		"total_cores":      func(g *GroupSpec) { g.TotalMilliCores = 500 },
		"min_count":        func(g *GroupSpec) { g.MinCount = 3 },
		"strategy":         func(g *GroupSpec) { g.Strategy = "best" },
		"require":          func(g *GroupSpec) { g.Require = Selector{"zone in ("} },
		"near":             func(g *GroupSpec) { g.Near = &Near{} },
		"avoid":            func(g *GroupSpec) { g.Avoid = []string{"etl"} },
		"env.A=B":          func(g *GroupSpec) { g.Env = map[string]string{"A=B": ""} },
		"command":          func(g *GroupSpec) { g.Command = []string{"a\x00"} },
		"ports":            func(g *GroupSpec) { g.Ports = []Port{{Name: "web-ui"}, {Name: "WEB_UI"}} },
		"health":           func(g *GroupSpec) { g.Health = &Health{} },
		"health.http.port": func(g *GroupSpec) { g.Health = &Health{HTTP: &HTTPCheck{Port: "http"}} },
		"files":            func(g *GroupSpec) { g.Files = []File{{Name: "../x", Digest: digest}} },
		"autoscale.max":    func(g *GroupSpec) { g.Autoscale = &Autoscale{Min: 3, Max: 2} },
	} {
		g := workers(2, 1)
		spoil(&g)
		err := appOf("etl", g).Validate()
		if fault, ok := errors.AsType[*SpecError](err); !ok || !errors.Is(err, ErrInvalid) || strings.Join(fault.Path, ".") != "executors.w."+key {
			t.Errorf("%s: %v", key, err)
		}
	}
	for _, name := range []string{"", "a.b", "../x", "-rf", "a b", strings.Repeat("x", 64)} {
		if appOf(name, workers(1, 1)).Validate() == nil {
			t.Errorf("the name %q is accepted", name)
		}
	}
}

func TestDefaults(t *testing.T) {
	plain, capped := appOf("a", GroupSpec{}).WithDefaults().Groups["w"], appOf("a", GroupSpec{TotalMilliCores: Milli}).WithDefaults().Groups["w"]
	if plain.Count != 0 || !plain.Size.equal(Resources{MilliCores: Milli, MemoryMiB: 256}) || !capped.AllCores {
		t.Errorf("plain = %+v, capped = %+v", plain, capped)
	}
	d := dice{rand.New(rand.NewPCG(1, 1))}
	for range 200 {
		once := d.app("app").WithDefaults()
		if err := once.Validate(); err != nil || !reflect.DeepEqual(once, once.WithDefaults()) {
			t.Fatalf("%+v: %v, or a second filling changes it", once, err)
		}
	}
}

func TestNearest(t *testing.T) {
	among := []string{"memory", "cores", "count", "max_per_node"}
	for typed, want := range map[string]string{"memroy": "memory", "Cores": "cores", "mem": "memory", "maxpernode": "max_per_node", "image": "", "": ""} {
		if got := Nearest(typed, among); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestEnvCannotSetWhatCoveySets(t *testing.T) {
	for name, refused := range map[string]bool{
		"COVEY_APP": true, "COVEY_PORT_WEB_UI": true, "COVEY_MASTER_HOST": true, "COVEY_MASTER_PORT_RPC": true,
		"COVEY_ADDR": false, "COVEY_PORT_OTHER": false, "CUDA_VISIBLE_DEVICES": false,
	} {
		g := workers(1, 1)
		g.Env, g.Ports = map[string]string{name: "x"}, []Port{{Name: "web-ui"}}
		spec := mastered(MasterAny, groups{"w": g})
		spec.Master.Ports = []Port{{Name: "rpc"}}
		err := spec.Validate()
		var fault *SpecError
		if (err != nil) != refused || refused && (!errors.As(err, &fault) || !slices.Equal(fault.Path, []string{"executors", "w", "env", name})) {
			t.Errorf("env %s: %v, want refused %t", name, err, refused)
		}
	}
}
