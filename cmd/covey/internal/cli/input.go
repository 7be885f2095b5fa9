package cli

import (
	"errors"
	"io"
	"os"
)

// readInput returns the content of a file, or of stdin for "-", and its name for
// messages. It reads one byte past the limit, so that the parser refuses the file.
func (p *program) readInput(path string, limit int64) (name string, data []byte, err error) {
	name, from := "stdin", p.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, unreadable(path, err)
		}
		defer file.Close()
		name, from = path, file
	}
	if data, err = io.ReadAll(io.LimitReader(from, limit+1)); err != nil {
		return "", nil, unreadable(name, err)
	}
	return name, data, nil
}

// unreadable names a file that the user gave, and why it cannot be read.
func unreadable(path string, err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	return wrongInput("cannot read %s: %v", path, err)
}
