package cluster

import "time"

// Local holds the options of the provider that runs agents on this machine.
type Local struct {
	// Dir holds the agents' data directories. Empty means beneath launch's own.
	Dir string `json:"dir,omitempty"`
}

// SSH holds the options of the provider that installs agents on existing hosts.
type SSH struct {
	// Hosts are written [USER@]HOST[:PORT]. Heads take the first ones.
	Hosts []string `json:"hosts,omitempty"`
	User  string   `json:"user,omitempty"`
	// Key is the path of a private key.
	Key  string `json:"key,omitempty"`
	Port int    `json:"port,omitzero"`
	// KnownHosts is the path of the file that host keys are checked against.
	KnownHosts string `json:"known_hosts,omitempty"`
	// Dir is where the program and its data go on each host.
	Dir string `json:"dir,omitempty"`
	// AgentPort is the port that agents listen on.
	AgentPort int `json:"agent_port,omitzero"`
}

// EC2 holds the options of the provider that rents machines from AWS.
type EC2 struct {
	Region string `json:"region,omitempty"`
	Image  string `json:"image,omitempty"`
	// Subnets are dealt to the machines in turn.
	Subnets        []string `json:"subnets,omitempty"`
	SecurityGroups []string `json:"security_groups,omitempty"`
	// KeyName names the key pair, and KeyFile is the path of its private half.
	KeyName         string            `json:"key_name,omitempty"`
	KeyFile         string            `json:"key_file,omitempty"`
	SSHUser         string            `json:"ssh_user,omitempty"`
	DiskMiB         int64             `json:"disk_mib,omitzero"`
	InstanceProfile string            `json:"instance_profile,omitempty"`
	Tags            map[string]string `json:"tags,omitempty"`
	// Spot is the default of the pools. Heads are spot machines only if they say so themselves.
	Spot bool `json:"spot,omitzero"`
	// Endpoint replaces the URL of the EC2 API.
	Endpoint string `json:"endpoint,omitempty"`
}

// Exec holds the options of the provider that calls the user's own program.
type Exec struct {
	// Command is the program and its arguments. A file's string becomes sh -c and the string.
	Command []string `json:"command,omitempty"`
	// Timeout bounds one call.
	Timeout time.Duration `json:"timeout_ns,omitzero"`
}
