package files

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
	// Enough to recognize a value in a message without flooding the terminal.
	maxQuotedRunes = 80
)

// value is a node of a document, with what an error about it must say.
type value struct {
	node *yaml.Node
	file string
	// line is that of the value's key, where it has one.
	line int
	// key is the last part of path.
	key, path string
}

func (v value) child(key string, n *yaml.Node) value {
	c := value{node: unalias(n), file: v.file, line: n.Line, key: key, path: v.path}
	if key == "" {
		return c
	}
	if quoted := quote(key); quoted != `"`+key+`"` {
		key = quoted
	}
	if c.path != "" {
		c.path += "."
	}
	c.path += key
	return c
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (v value) errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if v.path != "" {
		message = v.path + ": " + message
	}
	return &Error{v.file, v.line, message}
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	runes := 0
	for i := range text {
		if runes++; runes > maxQuotedRunes {
			return strconv.Quote(text[:i] + "...")
		}
	}
	return strconv.Quote(text)
}

func (v value) isNull() bool  { return v.node.Tag == nullTag }
func (v value) isBlank() bool { return v.isNull() && v.node.Value == "" }
func (v value) isList() bool  { return v.node.Kind == yaml.SequenceNode }
func (v value) isMap() bool   { return v.node.Kind == yaml.MappingNode }

func (v value) describe() string {
	switch {
	case v.isList():
		return "a list"
	case v.isMap():
		return "keys with values"
	}
	return quote(v.node.Value)
}

// text returns a single value as it was typed.
func (v value) text() (string, error) {
	if v.node.Kind != yaml.ScalarNode {
		return "", v.errorf("expected one value, found %s; put quotes around text that holds brackets or ': '", v.describe())
	}
	return v.node.Value, nil
}

// items returns the items of a list. Any other value is a list of one.
func (v value) items() []value {
	if v.isNull() {
		return nil
	}
	if !v.isList() {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child("", n)
	}
	return items
}

// texts returns a list of single values as they were typed.
func (v value) texts() ([]string, error) {
	var texts []string
	for _, item := range v.items() {
		text, err := item.text()
		if err != nil {
			return nil, err
		}
		if item.isBlank() {
			return nil, item.errorf("the list has an empty item; fill it in or remove it")
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// entries returns the values of a mapping, its own before those that it merges in.
func (v value) entries() ([]value, error) {
	if v.isNull() {
		return nil, nil
	}
	if !v.isMap() {
		return nil, v.errorf("expected keys with values, found %s; write each as key: value, with a space after the colon", v.describe())
	}
	var entries, merges []value
	lines := make(map[string]int, len(v.node.Content)/2)
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		entry, err := v.entry(v.node.Content[i], v.node.Content[i+1])
		if err != nil {
			return nil, err
		}
		if v.node.Content[i].Tag == mergeTag {
			entry.path = v.path
			merges = append(merges, entry.items()...)
			continue
		}
		if first, seen := lines[entry.key]; seen {
			return nil, entry.errorf("duplicate key, first given on line %d; keep one of the two", first)
		}
		lines[entry.key] = entry.line
		entries = append(entries, entry)
	}
	for _, merge := range merges {
		merged, err := merge.entries()
		if err != nil {
			return nil, err
		}
		for _, entry := range merged {
			if _, seen := lines[entry.key]; !seen {
				lines[entry.key] = entry.line
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

func (v value) entry(keyNode, valueNode *yaml.Node) (value, error) {
	key := v.child("", keyNode)
	if key.node.Kind != yaml.ScalarNode || key.node.Value == "" {
		return value{}, key.errorf("expected a name as the key, found %s; put quotes around text that holds braces", key.describe())
	}
	entry := v.child(key.node.Value, valueNode)
	entry.line = key.line
	if v.node.Style&yaml.FlowStyle != 0 && entry.isBlank() {
		return value{}, key.errorf(`%s has no value; write key: value, and inside { } put quotes around a value that holds a comma (decimals take a point, as in 1.5)`, quote(entry.key))
	}
	return entry, nil
}

// lookup returns the value of a key in a mapping that has been read.
func (v value) lookup(key string) (value, bool) {
	entries, _ := v.entries() // after reading, only a value that is no mapping fails
	for _, entry := range entries {
		if entry.key == key {
			return entry, true
		}
	}
	return value{}, false
}

func (v value) has(key string) bool {
	entry, ok := v.lookup(key)
	return ok && !entry.isNull()
}

// at returns a value to report a fault at, once reading is over. A key that
// the file lacks has the line of the nearest section that it has.
func (v value) at(keys ...string) value {
	for _, key := range keys {
		entry, ok := v.lookup(key)
		if !ok {
			entry = v.child(key, &yaml.Node{Line: v.line})
		}
		v = entry
	}
	return v
}
