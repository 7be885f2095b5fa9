package gossip

import (
	"log"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

const (
	// How memberlist says that a peer answered over TCP only.
	udpFailure = "but UDP probes failed"
	// A busy host misses the odd probe. A firewall makes it miss them faster than this.
	udpFailureBurst = 8
	udpFailureEvery = 15 * time.Second
	// A lasting fault is logged this often.
	repeatAfter = 10 * time.Minute
)

// quietLog turns memberlist's lines into debug lines. They tell of every lost
// probe and stray packet, where the table logs one line for a lost peer.
type quietLog struct {
	log       hclog.Logger
	tolerated *rate.Limiter
	warn      rate.Sometimes
}

func newQuietLog(to hclog.Logger) *log.Logger {
	return log.New(&quietLog{
		log:       to,
		tolerated: rate.NewLimiter(rate.Every(udpFailureEvery), udpFailureBurst),
		warn:      rate.Sometimes{Interval: repeatAfter},
	}, "", 0)
}

func (q *quietLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	q.log.Debug("memberlist", "said", text)
	if strings.Contains(text, udpFailure) && !q.tolerated.Allow() {
		q.warn.Do(func() {
			q.log.Warn("peers answer over TCP but not UDP: open the agents' port for both, and check --advertise", "detail", text)
		})
	}
	return len(line), nil
}
