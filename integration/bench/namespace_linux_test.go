package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"covey/integration/internal/testmesh"
)

// dialerOn returns a dialer whose connections start on a test host, and so cannot leave the test's network.
func dialerOn(b *testing.B, host *testmesh.Agent) func(ctx context.Context, network, address string) (net.Conn, error) {
	namespace := openNamespace(b, host)
	home, err := os.Open("/proc/thread-self/ns/net")
	check(b, err)
	b.Cleanup(func() { home.Close() })
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return nil, err
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		// The thread must live on: the agents that it has started would die with it.
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Sprint("a thread is stuck on a test host: ", err))
		}
		return conn, err
	}
}

func openNamespace(b *testing.B, host *testmesh.Agent) *os.File {
	visitor := host.Host.Command("sh", "-c", "echo; exec sleep 60")
	output, err := visitor.StdoutPipe()
	check(b, err)
	check(b, visitor.Start())
	defer func() {
		_ = visitor.Process.Kill() // it is our child, and has not been waited for
		_ = visitor.Wait()
	}()
	_, err = output.Read(make([]byte, 1)) // only now is it on the host
	check(b, err)
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", visitor.Process.Pid))
	check(b, err)
	b.Cleanup(func() { namespace.Close() })
	return namespace
}
