package transport

import (
	"net"
	"strconv"
	"strings"
)

// DefaultPort is the TCP and UDP port of an agent that was given none.
const DefaultPort = 7700

// WithDefaultPort adds DefaultPort to an address that has no port. An IPv6
// address may come with or without brackets.
func WithDefaultPort(addr string) string {
	addr = strings.TrimSpace(addr)
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(addr, "["), "]")
	}
	if port == "" {
		port = strconv.Itoa(DefaultPort)
	}
	return net.JoinHostPort(host, port)
}
