package transport

import (
	"crypto/tls"
	"runtime"
	"slices"
)

// turnstile lets the handshakes of nodes' streams use half of the processors.
// After an election every node calls at once, and thousands of goroutines that
// all want to compute would keep raft's heartbeats waiting until the next election.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, max(1, runtime.GOMAXPROCS(0)/2)) }

// pass waits for a turn, which lasts from the caller's hello until the answer is sent. Other protocols do not wait.
func (t turnstile) pass(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if !slices.Contains(hello.SupportedProtos, string(ProtocolNode)) {
		return nil, nil
	}
	select {
	case t <- struct{}{}:
		hello.Conn.(*gatedConn).turn = t
		return nil, nil
	case <-hello.Context().Done():
		return nil, hello.Context().Err()
	}
}

func (c *gatedConn) endTurn() {
	if c.turn != nil {
		<-c.turn
		c.turn = nil
	}
}
