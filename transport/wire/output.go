package wire

// LogsRequest asks for the output of an app or of one executor.
type LogsRequest struct {
	// Target is an app's name or an executor's id.
	Target string `query:"target"`
	// Tail keeps only the last lines of each executor. Nil means all that is kept.
	Tail   *int `query:"tail"`
	Follow bool `query:"follow"`
}

// LogLine is one line of output, without its newline. A very long line comes in parts.
type LogLine struct {
	ID   string `json:"id"`
	Node string `json:"node"`
	Text string `json:"text"`
	// Partial means that the line goes on in the executor's next LogLine.
	Partial bool `json:"partial,omitzero"`
	// Notice marks covey's own words, such as that a node cannot be reached.
	Notice bool `json:"notice,omitzero"`
}

// ExecRequest runs a command in the environment of each running executor of an app, or of one.
type ExecRequest struct {
	Target  string   `json:"target"`
	Command []string `json:"command"`
	// Timeout is a duration such as "30s"; one minute if left out.
	Timeout string `json:"timeout,omitempty"`
}

// ExecResult is how the command went in one executor's environment.
type ExecResult struct {
	ID       string `json:"id"`
	Node     string `json:"node"`
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	// Truncated means that the command printed more than is kept.
	Truncated bool `json:"truncated,omitzero"`
	// Error says why the command did not run to its end.
	Error string `json:"error,omitempty"`
}

// ExecResults holds one result for each executor, in order.
type ExecResults struct {
	Results []ExecResult `json:"results"`
}
