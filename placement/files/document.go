package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// No valid file nests ten deep; the rest is room for chains of merge keys.
	maxDepth = 64
	// Aliases may grow a file to four times its bytes and this many more, so
	// that 1,000 groups can share a long block while a bomb stops early.
	maxAliasBytes = 8 << 20
	// Parsing takes some 200 bytes for each key, value, list and mapping, however
	// short its text. This is room for 10,000 nodes and 100,000 apps, all spelled out.
	maxValues = 3_000_000
)

// documents parses a file and returns its documents, less the empty ones.
func documents(name string, data []byte, maxBytes int) ([]value, error) {
	if len(data) > maxBytes {
		return nil, &Error{name, 0, fmt.Sprintf("the file is larger than the limit of %d MiB; split it or shorten it", maxBytes>>20)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{name, 0, "the file is not text; save it as UTF-8"}
	}
	if err := checkText(name, text); err != nil {
		return nil, err
	}
	if countMarks(text) > maxValues {
		return nil, tooManyValues(name, 0)
	}
	roots, isJSON := parseJSON(text)
	if !isJSON {
		if roots, err = parseYAML(name, text); err != nil {
			return nil, err
		}
	}
	guard := guard{file: name, budget: 4*len(text) + maxAliasBytes}
	var docs []value
	for _, root := range roots {
		if err := guard.check(root, 0, 0); err != nil {
			return nil, err
		}
		if doc := (value{file: name}).child("", root); !doc.isNull() {
			docs = append(docs, doc)
		}
	}
	return docs, nil
}

// document parses a file of at most one document. An empty file gives a null.
func document(name string, data []byte, maxBytes int) (value, error) {
	docs, err := documents(name, data, maxBytes)
	switch {
	case err != nil:
		return value{}, err
	case len(docs) == 0:
		return value{file: name, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}}, nil
	case len(docs) > 1:
		return value{}, docs[1].errorf("a second document starts here, but this kind of file has only one; remove the --- above")
	}
	return docs[0], nil
}

// checkText finds the line of what the YAML parser would refuse without one.
func checkText(name string, text []byte) error {
	for line := 1; len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && size == 1, r == 0:
			return &Error{name, line, "this is not UTF-8 text; save the file as UTF-8"}
		case r < ' ' && r != '\t' && r != '\r':
			return &Error{name, line, fmt.Sprintf("the line holds the control character %U; remove it", r)}
		}
		text = text[size:]
	}
	return nil
}

// countMarks estimates the values before any memory is spent on them, since
// the YAML parser cannot be stopped midway. No mark opens more than three.
func countMarks(text []byte) (n int) {
	for _, mark := range []byte(":,-?[{") {
		n += bytes.Count(text, []byte{mark})
	}
	return n
}

func tooManyValues(name string, line int) error {
	return &Error{name, line, fmt.Sprintf("the file is past the limit of %d keys and values; shorten it, or give like nodes and executors one entry with a count", maxValues)}
}

func parseYAML(name string, text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, syntaxError(name, text, err)
		}
		roots = append(roots, doc.Content...)
	}
}

func tooDeep(name string, line int) error {
	return &Error{name, line, fmt.Sprintf("values nest deeper than the limit of %d levels; look for an unclosed bracket or an alias that holds itself", maxDepth)}
}

// guard walks a document as its readers will, aliases expanded, within a budget.
type guard struct {
	file   string
	budget int // of bytes that aliases add
	values int
}

// check takes the line of the outermost alias that led to n, or zero.
func (g *guard) check(n *yaml.Node, depth, aliasLine int) error {
	if n.Kind == yaml.AliasNode {
		if aliasLine == 0 {
			aliasLine = n.Line
		}
		n = n.Alias
	}
	if aliasLine != 0 {
		const bytesPerNode = 8
		g.budget -= bytesPerNode + len(n.Value)
	}
	switch g.values++; {
	case g.values > maxValues:
		return tooManyValues(g.file, cmp.Or(aliasLine, n.Line))
	case depth > maxDepth:
		return tooDeep(g.file, max(aliasLine, n.Line))
	case g.budget < 0:
		return &Error{g.file, aliasLine, fmt.Sprintf("aliases expand the file past the limit of four times its size plus %d MiB; use fewer aliases", maxAliasBytes>>20)}
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		// Unquoted, the selector !spot would be an empty value, and bind nothing.
		return &Error{g.file, n.Line, fmt.Sprintf("YAML reads %s as a tag; put quotes around a value that starts with !", quote(n.Tag))}
	}
	for _, child := range n.Content {
		if err := g.check(child, depth+1, aliasLine); err != nil {
			return err
		}
	}
	return nil
}
