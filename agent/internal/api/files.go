package api

import (
	"io"
	"net/http"
	"time"

	"covey/transport/wire"
)

// getFile stands in for an upload, and copies the file as one would. So it is not for viewers.
func (s *Server) getFile(c *call, query wire.FileQuery) (wire.FileInfo, error) {
	return s.Files.Secure(c, query.Digest)
}

func (s *Server) putFile(c *call, x *exchange, query wire.FileQuery) error {
	info, err := s.Files.Put(c, query.Digest, x.r.ContentLength, steadyBody{c.body, http.NewResponseController(x.w)})
	if err != nil {
		return err
	}
	return writeJSON(x, info)
}

// steadyBody fails when its sender falls silent, however long the whole takes.
type steadyBody struct {
	io.Reader
	control *http.ResponseController
}

func (b steadyBody) Read(into []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(readTimeout)) // every connection here has deadlines
	n, err := b.Reader.Read(into)
	_ = b.control.SetReadDeadline(time.Time{})
	return n, err
}

func (s *Server) heldFile(_ *call, query wire.FileQuery) (wire.FileInfo, error) {
	return s.Files.Held(query.Digest)
}

func (s *Server) fileContent(_ *call, query wire.FileQuery, w io.Writer) error {
	content, err := s.Files.OpenHere(query.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}

func (s *Server) copyFile(c *call, file wire.FileInfo) (wire.None, error) {
	return wire.None{}, s.Files.Copy(c, c.caller.Node, file)
}
