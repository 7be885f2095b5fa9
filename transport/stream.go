package transport

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// Each message follows its length, a big-endian number of this size.
	frameHeaderBytes = 4
	// The most that is allocated on a sender's word alone, before the bytes arrive.
	trustedFrameBytes = 64 << 10
)

// Stream carries JSON messages both ways over a connection, and holds no
// buffer between them. Any number of goroutines may send while one receives.
// After an error from either, close it.
type Stream[In, Out any] struct {
	conn     net.Conn
	maxBytes int
	sending  sync.Mutex
}

// NewStream takes over conn. Messages over maxBytes are refused in both directions.
func NewStream[In, Out any](conn net.Conn, maxBytes int) *Stream[In, Out] {
	return &Stream[In, Out]{conn: conn, maxBytes: maxBytes}
}

// Send writes one message. A zero timeout means none.
func (s *Stream[In, Out]) Send(message Out, timeout time.Duration) error {
	frame := bytes.NewBuffer(make([]byte, frameHeaderBytes, 256))
	if err := json.NewEncoder(frame).Encode(message); err != nil {
		return fmt.Errorf("encode a message: %w", err)
	}
	size := frame.Len() - frameHeaderBytes
	if err := s.checkSize(int64(size)); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(size))
	s.sending.Lock()
	defer s.sending.Unlock()
	if err := s.conn.SetWriteDeadline(deadline(timeout)); err != nil {
		return err
	}
	_, err := s.conn.Write(frame.Bytes())
	return err
}

// Receive reads the next message. It returns io.EOF if the other end closed
// between messages, and os.ErrDeadlineExceeded after timeout, unless that is zero.
func (s *Stream[In, Out]) Receive(timeout time.Duration) (In, error) {
	var message In
	body, err := s.readFrame(timeout)
	if err != nil {
		return message, err
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return message, fmt.Errorf("decode a message: %w", err)
	}
	return message, nil
}

func (s *Stream[In, Out]) readFrame(timeout time.Duration) ([]byte, error) {
	if err := s.conn.SetReadDeadline(deadline(timeout)); err != nil {
		return nil, err
	}
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(s.conn, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if err := s.checkSize(size); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, min(size, trustedFrameBytes)+bytes.MinRead))
	_, err := io.CopyN(body, s.conn, size)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return body.Bytes(), err
}

func (s *Stream[In, Out]) checkSize(size int64) error {
	if size > int64(s.maxBytes) {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, s.maxBytes)
	}
	return nil
}

// Close ends the stream at once, and wakes any Send or Receive. It skips TLS's
// goodbye, which waits five seconds for a peer that has stopped reading: frames
// show truncation by themselves.
func (s *Stream[In, Out]) Close() error {
	if secure, ok := s.conn.(*tls.Conn); ok {
		return secure.NetConn().Close()
	}
	return s.conn.Close()
}

func deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}
