package files

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"covey/placement/cluster"
)

const (
	// workerPool is the pool that the worker flags make, or pick among several.
	workerPool   = "workers"
	workerPrefix = "worker-"
)

// Flag is a key of the cluster file as a command-line flag.
type Flag struct {
	Name string
	Help string
	// Bool means that the flag may stand without a value, for true.
	Bool bool
}

// ClusterFlags lists a flag for each key that takes one value or a list of
// them. The worker flags act on the only pool, or the one named "workers".
func ClusterFlags() []Flag {
	var flags []Flag
	for _, f := range flagFields(newCluster(), newPool()) {
		if f.form == formTexts {
			f.help += " (separate with commas)"
		}
		flags = append(flags, Flag{Name: f.name, Help: f.help, Bool: f.example == "true" || f.example == "false"})
	}
	return flags
}

func flagFields(s *cluster.Spec, pool *cluster.Pool) []field {
	var flags []field
	var add func(prefix string, fields []field)
	add = func(prefix string, fields []field) {
		for _, f := range fields {
			f.name = prefix + strings.ReplaceAll(f.name, "_", "-")
			switch {
			case f.name == "pools":
				add(workerPrefix, poolFields(pool))
			case f.form == formSection:
				add(f.name+"-", f.keys())
			case f.form == formScalar || f.form == formTexts:
				flags = append(flags, f)
			}
		}
	}
	add("", clusterFields(s))
	return flags
}

func override(s *cluster.Spec, overrides map[string]string) error {
	poolName, pools := workerPool, slices.Sorted(maps.Keys(s.Pools))
	if len(pools) == 1 {
		poolName = pools[0]
	}
	pool, exists := s.Pools[poolName]
	if !exists {
		pool = *newPool()
	}
	fields := flagFields(s, &pool)
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		flag := value{file: "--" + name}
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			return unknownKey(flag, name, fieldNames(fields))
		}
		flag.node = flagNode(overrides[name], fields[i].form)
		if err := fields[i].read(flag); err != nil {
			return err
		}
		if !strings.HasPrefix(name, workerPrefix) {
			continue
		}
		if !exists && len(pools) > 0 {
			return flag.errorf("the file has several pools (%s) and none is named %s; change the pool in the file", strings.Join(pools, ", "), workerPool)
		}
		setPool(s, poolName, pool)
	}
	return nil
}

func flagNode(text string, f form) *yaml.Node {
	if f != formTexts {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list.Content = append(list.Content, flagNode(item, formScalar))
		}
	}
	return list
}
