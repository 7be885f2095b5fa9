package files

import (
	"maps"
	"slices"
	"strings"
	"time"

	"covey/placement"
	"covey/placement/cluster"
)

const (
	// A slip of the finger must not rent a million machines.
	maxPoolNodes = 100_000
	// Only five nodes vote, but further heads can hold masters.
	maxHeads = 100
	// The autoscaler plans once for each pool that might grow.
	maxPools = 256

	defaultIdleAfter    = 10 * time.Minute
	defaultJoinDeadline = 10 * time.Minute
	defaultExecTimeout  = 5 * time.Minute
	defaultSSHPort      = 22
)

// Cluster reads a cluster file and fills in its defaults. Overrides, by the names
// of [ClusterFlags], win over the file's values; with any, the file may be empty.
func Cluster(name string, data []byte, overrides map[string]string) (cluster.Spec, error) {
	doc, err := document(name, data, MaxAppBytes)
	if err != nil {
		return cluster.Spec{}, err
	}
	if doc.isNull() && len(overrides) == 0 {
		return cluster.Spec{}, &Error{name, 0, `the file holds no cluster; "covey template cluster" prints one to start from`}
	}
	spec := newCluster()
	if err := readFields(doc, clusterFields(spec)); err != nil {
		return cluster.Spec{}, err
	}
	if err := override(spec, overrides); err != nil {
		return cluster.Spec{}, err
	}
	if err := finishCluster(doc, spec); err != nil {
		return cluster.Spec{}, err
	}
	return *spec, nil
}

func newCluster() *cluster.Spec {
	return &cluster.Spec{Provider: cluster.ProviderLocal, Head: cluster.Head{Count: 1}, JoinDeadline: defaultJoinDeadline}
}

func newPool() *cluster.Pool {
	return &cluster.Pool{Count: notGiven, Max: notGiven, IdleAfter: defaultIdleAfter}
}

func clusterFields(s *cluster.Spec) []field {
	return []field{
		{"name", "example", "the cluster's name, by which the provider knows its machines", parsed(&s.Name, ParseName)},
		{"provider", "local", "local, ssh, ec2 or exec; each has a section of its own name",
			keyword(&s.Provider, cluster.ProviderLocal, cluster.ProviderSSH, cluster.ProviderEC2, cluster.ProviderExec)},
		{"setup", "./install-java.sh", "a script that runs on each new machine before it joins", text(&s.Setup)},
		{"binary", "./covey-linux-amd64", "the path or URL of covey for the machines, which may hold {arch}; default this program", text(&s.Binary)},
		{"join_deadline", "10m", "a new machine that has not joined by then is removed", parsed(&s.JoinDeadline, positive(ParseDuration))},
		{"head", "", "the machines that vote, and that masters prefer", section(headFields(&s.Head))},
		{"pools", "", "named sets of like workers", named(workerPool, "a pool, under a name of your choice",
			func() []field { return poolFields(newPool()) }, func(v value) error { return readPool(v, s) })},
		{"shared_storage", "", "declared for the validators; setup mounts it", sections(
			func() []field { return storageFields(new(cluster.Storage)) }, func(v value) error { return readStorage(v, s) })},
		{"queues", "", "queues to set at launch", queues(&s.Queues)},
		{"local", "", "real agents on this machine", section(localFields(&s.Local))},
		{"ssh", "", "hosts that exist already", section(sshFields(&s.SSH))},
		{"ec2", "", "machines rented from AWS", section(ec2Fields(&s.EC2))},
		{"exec", "", "your own program, for any other cloud", section(execFields(&s.Exec))},
	}
}

func headFields(h *cluster.Head) []field {
	return slices.Concat([]field{
		{"instance_type", "t3.micro", "the type of the machines; or give cores and memory", text(&h.InstanceType)},
		{"count", "1", "how many heads; 3 survive the loss of one", between(&h.Count, 1, maxHeads)},
		{"colocate", "false", "true makes the heads workers too; false keeps them for masters", parsed(&h.Colocate, ParseBool)},
	}, machineFields(&h.Machine))
}

func poolFields(p *cluster.Pool) []field {
	return slices.Concat([]field{
		{"instance_type", "m5.large", "the type of the machines; or give cores and memory", text(&p.InstanceType)},
		{"count", "2", "how many to launch; default min, and at least 1 without autoscale", between(&p.Count, 0, maxPoolNodes)},
		{"min", "0", "never fewer than this", between(&p.Min, 0, maxPoolNodes)},
		{"max", "10", "never more than this; default count", between(&p.Max, 0, maxPoolNodes)},
		{"autoscale", "true", "grow for waiting executors, and shrink when nodes are idle", parsed(&p.Autoscale, ParseBool)},
		{"idle_after", "10m", "under autoscale, how long an empty node stays", parsed(&p.IdleAfter, positive(ParseDuration))},
	}, machineFields(&p.Machine))
}

func machineFields(m *cluster.Machine) []field {
	return []field{
		{"cores", "2", "each machine's cores, in place of the type's", parsed(&m.MilliCores, positive(ParseCores))},
		{"memory", "8g", "each machine's memory, in place of the type's", parsed(&m.MemoryMiB, positive(ParseSize))},
		{"gpus", "0", "each machine's GPUs, in place of the type's", parsed(&m.GPUs, parseDevices)},
		{"arch", "amd64", "amd64 or arm64, in place of the type's", keyword(&m.Arch, "amd64", "arm64")},
		{"resources", "{licence: 1}", "custom resources that each machine offers", pairs(&m.Resources, ParseResource)},
		{"labels", "{disk: ssd}", "labels for each machine, beside pool and instance-type", nodeLabels(&m.Labels)},
		{"zones", "[us-east-1a, us-east-1b]", "zones, dealt to the machines in turn", texts(&m.Zones)},
		{"setup", "./prepare.sh", "a script that runs in place of the cluster's setup", text(&m.Setup)},
		{"hosts", "[host-a]", "ssh: hosts for these machines alone", texts(&m.Hosts)},
		{"image", "ami-0123456789abcdef0", "ec2: in place of the section's image", text(&m.Image)},
		{"disk_size", "100g", "ec2: in place of the section's disk_size", parsed(&m.DiskMiB, positive(ParseSize))},
		{"instance_profile", "my-role", "ec2: the role of these machines", text(&m.InstanceProfile)},
		{"spot", "false", "ec2: whether these are spot machines", scalar(func(text string) error {
			spot, err := ParseBool(text)
			m.Spot = &spot
			return err
		})},
	}
}

func parseDevices(text string) (int64, error) { return ParseWhole(text, 0, placement.MaxGPUsPerNode) }

func readPool(v value, s *cluster.Spec) error {
	if len(s.Pools) == maxPools {
		return v.errorf("the cluster has more pools than the limit of %d; merge some", maxPools)
	}
	if _, err := ParseName(v.key); err != nil {
		return v.errorf("%v", err)
	}
	if err := placement.ValidateName("pool", v.key); err != nil {
		return v.errorf("%v", err)
	}
	if v.key == cluster.HeadPool {
		return v.errorf("that name belongs to the head's machines; rename the pool")
	}
	pool := newPool()
	if err := readFields(v, poolFields(pool)); err != nil {
		return err
	}
	setPool(s, v.key, *pool)
	return nil
}

func setPool(s *cluster.Spec, name string, pool cluster.Pool) {
	if s.Pools == nil {
		s.Pools = map[string]cluster.Pool{}
	}
	s.Pools[name] = pool
}

func storageFields(s *cluster.Storage) []field {
	return []field{
		{"mount", "/shared", "where it is mounted", text(&s.Mount)},
		{"served_by", "head", "head or external", keyword(&s.ServedBy, cluster.ServedByHead, cluster.ServedByExternal)},
	}
}

func readStorage(v value, s *cluster.Spec) error {
	var storage cluster.Storage
	if err := readFields(v, storageFields(&storage)); err != nil {
		return err
	}
	if storage.Mount == "" || storage.ServedBy == "" {
		return v.errorf("storage needs both mount and served_by, as in {mount: /shared, served_by: head}")
	}
	s.SharedStorage = append(s.SharedStorage, storage)
	return nil
}

// finishCluster fills in the defaults that depend on other keys, and checks what spans keys.
func finishCluster(doc value, s *cluster.Spec) error {
	if s.Name == "" {
		return doc.at("name").errorf(`the cluster has no name; add one, or start from "covey template cluster"`)
	}
	if err := finishMachine(doc.at("head"), &s.Head.Machine); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Pools)) {
		pool := s.Pools[name]
		if err := finishPool(doc.at("pools", name), &pool); err != nil {
			return err
		}
		s.Pools[name] = pool
	}
	return finishProvider(doc, s)
}

func finishPool(v value, p *cluster.Pool) error {
	if p.Autoscale && p.Max == notGiven {
		return v.at("autoscale").errorf("a pool that grows by itself needs a bound; add max")
	}
	if p.Count == notGiven {
		if p.Count = p.Min; !p.Autoscale && p.Max != 0 {
			p.Count = max(p.Min, 1)
		}
	}
	if p.Max == notGiven {
		p.Max = max(p.Count, p.Min)
	}
	switch {
	case p.Min > p.Max:
		return v.at("min").errorf("min %d is above max %d; lower min or raise max", p.Min, p.Max)
	case p.Count > p.Max:
		return v.at("count").errorf("count %d is above max %d; lower count or raise max", p.Count, p.Max)
	case p.Count < p.Min:
		return v.at("count").errorf("count %d is below min %d; raise count or lower min", p.Count, p.Min)
	}
	return finishMachine(v, &p.Machine)
}

func finishMachine(v value, m *cluster.Machine) error {
	for _, zone := range m.Zones {
		if _, err := ParseName(zone); err != nil {
			return v.at("zones").errorf("%v", err)
		}
	}
	if m.InstanceType == "" {
		return nil
	}
	v = v.at("instance_type")
	if _, err := ParseName(m.InstanceType); err != nil {
		return v.errorf("%v", err)
	}
	if _, known := cluster.Instance(m.InstanceType); known {
		m.InstanceType = strings.ToLower(m.InstanceType)
		return nil
	}
	if m.MilliCores > 0 && m.MemoryMiB > 0 {
		return nil
	}
	remedy := "give its cores and memory beside it"
	if near := placement.Nearest(m.InstanceType, cluster.InstanceTypes()); near != "" {
		remedy = "did you mean " + quote(near) + "? If not, " + remedy
	}
	return v.errorf("the size of %s is not known; %s", quote(m.InstanceType), remedy)
}
