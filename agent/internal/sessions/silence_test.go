package sessions

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"covey/placement"
)

func TestANewLeaderCondemnsNobodyWhileNodesStillArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := hubWith(t, 10*time.Second, "early", "late", "gone")
		expectOverdue := func(want ...placement.NodeID) {
			t.Helper()
			if overdue, _ := hub.scan(hub.Machine.State(), 0); !slices.Equal(overdue, want) {
				t.Fatalf("overdue: %v, want %v", overdue, want)
			}
		}
		time.Sleep(9 * time.Second)
		hub.attach(&session{node: "early"})
		time.Sleep(1500 * time.Millisecond)
		expectOverdue()
		hub.attach(&session{node: "late"})
		time.Sleep(time.Second)
		hub.attach(&session{node: "newcomer"}) // it was never awaited, and so holds nothing up
		expectOverdue()
		time.Sleep(time.Second)
		expectOverdue("gone")
	})
}
