package sessions

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"covey/agent/internal/planning"
	"covey/fsm"
	"covey/placement"
	"covey/transport"
	"covey/transport/wire"
)

func TestANewLeaderCondemnsNobodyWhileNodesStillArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := machineWith(t, 10*time.Second, "early", "late", "gone")
		hub := NewHub(Config{Machine: machine, Writer: planning.NewWriter(nil, machine, planning.Timings{}, nil)}, nil)
		expectOverdue := func(want ...placement.NodeID) {
			t.Helper()
			if overdue, _ := hub.scan(machine.State(), 0); !slices.Equal(overdue, want) {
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

func machineWith(t *testing.T, lostAfter time.Duration, nodes ...placement.NodeID) *fsm.Machine {
	commands := []fsm.Command{fsm.Found{Mesh: fsm.Mesh{ID: "mesh", Generation: 1, LostAfter: lostAfter}}}
	for _, id := range nodes {
		record := wire.NodeRecord{Name: string(id), Capacity: placement.Resources{MilliCores: 1000, MemoryMiB: 1024}}
		who := transport.Identity{Node: id, Role: wire.RoleWorker}
		commands = append(commands, fsm.Register{Enrolment: Enrol(who, []byte(id), string(id)+":7700", record)})
	}
	machine := fsm.NewMachine()
	for _, command := range commands {
		txn, err := fsm.Txn{Time: time.Now()}.With(command)
		if err != nil {
			t.Fatal(err)
		}
		entry, err := fsm.EncodeEntry([]fsm.Txn{txn})
		if err != nil {
			t.Fatal(err)
		}
		if refusal := machine.Apply(&raft.Log{Data: entry}).(fsm.Refusals)[0]; refusal != nil {
			t.Fatal(refusal)
		}
	}
	return machine
}
