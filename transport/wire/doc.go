// Package wire holds what covey's programs say to each other: the HTTP API's
// requests and answers, and the stream between each node and the leader.
package wire
