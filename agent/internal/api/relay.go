package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"covey/agent/internal/peers"
	"covey/placement"
	"covey/transport/wire"
)

// relay passes a request to another agent, and its answer back. A broken
// connection is CodeNotLeader, so that the caller tries elsewhere.
func (s *Server) relay(ctx context.Context, x *exchange, to placement.NodeID) error {
	var body io.Reader = bytes.NewReader(x.body)
	if x.upload {
		body = io.NopCloser(x.r.Body)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, x.r.Method, peers.URL(to)+x.r.URL.RequestURI(), body)
	if err != nil {
		return err
	}
	if x.upload {
		request.ContentLength = x.r.ContentLength
	}
	broken := func(err error) error {
		return &wire.Error{
			Code: wire.CodeNotLeader, Message: "lost the agent that was serving the request: " + err.Error(),
			MaybeCommitted: connected.Load() && x.method != http.MethodGet,
		}
	}
	response, err := onBehalf{s.Peers, x}.RoundTrip(request)
	if err != nil {
		return broken(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		failure := peers.ReadFailure(response)
		if failure.Code == wire.CodeUnavailable && x.place == atLeader {
			failure.Code = wire.CodeNotLeader // a leader that is stopping has a successor
		}
		return failure
	}
	if err := passOn(x, response.Body); err != nil {
		return broken(err)
	}
	return nil
}

// passOn never writes a part of a document, so that what follows a break can still be read.
func passOn(x *exchange, answer io.Reader) error {
	switch x.kind {
	case wire.Document:
		whole, err := io.ReadAll(answer)
		if err == nil {
			_, err = x.Write(whole)
		}
		return err
	case wire.Bytes:
		_, err := io.Copy(x, answer)
		return err
	}
	for reader := bufio.NewReader(answer); ; {
		if reader.Buffered() == 0 {
			if err := x.flush(); err != nil {
				return err
			}
		}
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = x.Write(line)
		}
		if err != nil {
			return err
		}
	}
}

// onBehalf sends requests with the proof that came with an exchange.
type onBehalf struct {
	via http.RoundTripper
	x   *exchange
}

func (o onBehalf) RoundTrip(request *http.Request) (*http.Response, error) {
	o.x.proof.present(request.Header)
	request.Header.Set(requestIDHeader, o.x.requestID)
	request.Header.Set(wire.PatienceHeader, time.Until(o.x.deadline).String())
	return o.via.RoundTrip(request)
}
