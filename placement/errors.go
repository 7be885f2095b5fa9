package placement

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// The kinds of refusal, for errors.Is. The errors' own texts are written for users.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func invalid(format string, args ...any) error {
	return refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

// notFound names what is missing and the nearest thing that exists.
func notFound(kind, name string, among []string) error {
	text := fmt.Sprintf("unknown %s %s", kind, quote(name))
	if nearest := Nearest(name, among); nearest != "" {
		text += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return refusal{ErrNotFound, text}
}

// SpecError is a fault in an app's spec. It is an ErrInvalid.
type SpecError struct {
	// Path is the app file's keys down to the fault, such as executors, worker, count.
	Path    []string
	Message string
}

func (e *SpecError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Message }

// Unwrap returns ErrInvalid.
func (e *SpecError) Unwrap() error { return ErrInvalid }

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	const maxRunes = 80
	if utf8.RuneCountInString(text) > maxRunes {
		return fmt.Sprintf("%.*q...", maxRunes, text)
	}
	return fmt.Sprintf("%q", text)
}
