// Package cluster describes a cluster's machines: its head, its pools of
// workers and the provider that makes them. It also knows the size of common
// instance types, so that a cluster can be checked offline.
package cluster

import (
	"time"

	"covey/placement"
)

// The providers.
const (
	ProviderLocal = "local"
	ProviderSSH   = "ssh"
	ProviderEC2   = "ec2"
	ProviderExec  = "exec"
)

// HeadPool is the pool name of head machines. No pool of workers may take it.
const HeadPool = "head"

// Spec is a cluster file with its defaults filled in. Paths stand as they were typed.
type Spec struct {
	Name     string          `json:"name"`
	Provider string          `json:"provider"`
	Head     Head            `json:"head"`
	Pools    map[string]Pool `json:"pools,omitempty"`
	// Setup is a script that runs on each new machine before it joins.
	Setup string `json:"setup,omitempty"`
	// Binary is the path or URL of covey for the machines. Empty means this program.
	Binary string `json:"binary,omitempty"`
	// JoinDeadline is how long a new machine has to join before it is removed.
	JoinDeadline  time.Duration     `json:"join_deadline_ns,omitzero"`
	SharedStorage []Storage         `json:"shared_storage,omitempty"`
	Queues        []placement.Queue `json:"queues,omitempty"`

	Local Local `json:"local,omitzero"`
	SSH   SSH   `json:"ssh,omitzero"`
	EC2   EC2   `json:"ec2,omitzero"`
	Exec  Exec  `json:"exec,omitzero"`
}

// Machine is what every node of the head or of one pool is made from.
type Machine struct {
	InstanceType string `json:"instance_type,omitempty"`
	// MilliCores, MemoryMiB, GPUs and Arch override the instance type's, unless they are zero.
	MilliCores int64  `json:"milli_cores,omitzero"`
	MemoryMiB  int64  `json:"memory_mib,omitzero"`
	GPUs       int64  `json:"gpus,omitzero"`
	Arch       string `json:"arch,omitempty"`

	Resources map[string]int64  `json:"resources,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Zones are dealt to the machines in turn.
	Zones []string `json:"zones,omitempty"`
	// Setup runs in place of the cluster's.
	Setup string `json:"setup,omitempty"`

	// Hosts are the ssh provider's machines for this pool alone. Empty means SSH.Hosts.
	Hosts []string `json:"hosts,omitempty"`
	// Image, DiskMiB and Spot override those of the ec2 section.
	Image   string `json:"image,omitempty"`
	DiskMiB int64  `json:"disk_mib,omitzero"`
	Spot    *bool  `json:"spot,omitempty"`
	// InstanceProfile is these machines' own. That of the ec2 section goes to heads only.
	InstanceProfile string `json:"instance_profile,omitempty"`
}

// Head describes the machines that vote and that masters prefer.
type Head struct {
	Machine
	Count int `json:"count"`
	// Colocate makes the heads workers too.
	Colocate bool `json:"colocate,omitzero"`
}

// Pool describes a set of like workers, with Min <= Count <= Max.
type Pool struct {
	Machine
	Count     int  `json:"count"`
	Min       int  `json:"min"`
	Max       int  `json:"max"`
	Autoscale bool `json:"autoscale,omitzero"`
	// IdleAfter is how long an empty node stays, under Autoscale.
	IdleAfter time.Duration `json:"idle_after_ns,omitzero"`
}

// Storage is a file system that all nodes mount.
type Storage struct {
	Mount    string `json:"mount"`
	ServedBy string `json:"served_by"`
}

// Who serves a Storage.
const (
	ServedByHead     = "head"
	ServedByExternal = "external"
)
