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
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		dialed := make(chan struct{})
		go func() {
			defer close(dialed)
			runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
			if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
			}
		}()
		<-dialed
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
