package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestConcurrentMessagesArriveWhole(t *testing.T) {
	near, far := net.Pipe()
	sender, receiver := NewStream[int, string](near, 1<<20), NewStream[string, int](far, 1<<20)
	want := map[string]bool{"": true, "a\nb": true, strings.Repeat("x", 3*trustedFrameBytes): true}
	var sending sync.WaitGroup
	for message := range want {
		sending.Go(func() {
			if err := sender.Send(message, patience); err != nil {
				t.Error(err)
			}
		})
	}
	for range len(want) {
		delete(want, must(receiver.Receive(0)))
	}
	sending.Wait()
	sender.Close()
	if _, err := receiver.Receive(patience); len(want) > 0 || !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%d messages are missing, and the end was %v", len(want), err)
	}
}

func TestStreamsRefuseWhatIsTooLargeOrBroken(t *testing.T) {
	for raw, want := range map[string]string{
		"\xff\xff\xff\xff":    "over the limit",
		"\x00\x00\x00\x05\"a": "unexpected EOF",
		"\x00\x00\x00\x01{":   "decode",
	} {
		near, far := net.Pipe()
		var writing sync.WaitGroup
		writing.Go(func() {
			_, _ = io.WriteString(near, raw)
			near.Close()
		})
		if _, err := NewStream[string, string](far, 16).Receive(patience); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", raw, err, want)
		}
		writing.Wait()
	}
	near, _ := net.Pipe()
	stream := NewStream[string, string](near, 16)
	if err := stream.Send(strings.Repeat("x", 16), patience); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("sending too much gave %v", err)
	}
	_, unheard := stream.Receive(time.Millisecond)
	for _, err := range []error{unheard, stream.Send("x", time.Millisecond)} {
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a silent peer gave %v", err)
		}
	}
}
