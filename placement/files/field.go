package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"covey/placement"
)

// field is one key of a file: its row in the parser, the template and the flags.
type field struct {
	name, example, help string
	reader
}

// reader stores a value in the place that it was made for.
type reader struct {
	read func(value) error
	form form
	// keys lists what a section, or each section of a list, holds.
	keys func() []field
}

type form int

const (
	formScalar form = iota
	formTexts
	formSection
	formSections
	formOther
)

// readFields reads a mapping whose keys must all be among fields.
func readFields(v value, fields []field) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == entry.key })
		switch {
		case i < 0:
			v.line = entry.line
			return unknownKey(v, entry.key, fieldNames(fields))
		case entry.isBlank() && fields[i].form == formScalar:
			return entry.errorf("the key has no value; give one, such as %s, or remove the key", fields[i].example)
		case entry.isNull():
			continue
		}
		if err := fields[i].read(entry); err != nil {
			return err
		}
	}
	return nil
}

func fieldNames(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

func unknownKey(in value, key string, known []string) error {
	if near := placement.Nearest(key, known); near != "" {
		return in.errorf("unknown key %s; did you mean %q?", quote(key), near)
	}
	return in.errorf("unknown key %s; the keys here are %s", quote(key), strings.Join(known, ", "))
}

// scalar reads one value and hands its text to set.
func scalar(set func(string) error) reader {
	return reader{form: formScalar, read: func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if err := set(text); err != nil {
			return v.errorf("%v", err)
		}
		return nil
	}}
}

func parsed[T any](into *T, parse func(string) (T, error)) reader {
	return scalar(func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

func text(into *string) reader {
	return scalar(func(text string) error {
		*into = text
		return nil
	})
}

// keyword reads one of a few words, whatever its case.
func keyword[T ~string](into *T, words ...T) reader {
	return scalar(func(text string) error {
		names := make([]string, len(words))
		for i, word := range words {
			if names[i] = string(word); isWord(strings.ReplaceAll(text, "_", "-"), names[i]) {
				*into = word
				return nil
			}
		}
		return fmt.Errorf("%s is not known; write one of %s", quote(text), strings.Join(names, ", "))
	})
}

func isWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

// wordOr sets is for one special word, and reads any other value with r.
func wordOr(word string, is *bool, r reader) reader {
	return reader{form: r.form, read: func(v value) error {
		if *is = isWord(v.node.Value, word); *is {
			return nil
		}
		return r.read(v)
	}}
}

func between(into *int, least, most int) reader {
	return scalar(func(text string) error {
		n, err := ParseWhole(text, int64(least), int64(most))
		*into = int(n)
		return err
	})
}

// positive refuses a zero, which further on would mean "not given".
func positive[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := parse(text)
		if err == nil && n == 0 {
			return 0, errors.New("the value must be above zero; leave the key out for its default")
		}
		return n, err
	}
}

// parseDelay reads a duration that may be zero. A spec takes zero for its
// default, so the shortest duration stands for it.
func parseDelay(text string) (time.Duration, error) {
	d, err := ParseDuration(text)
	return max(d, time.Nanosecond), err
}

// texts reads a list, or one value as a list of one.
func texts(into *[]string) reader {
	return reader{form: formTexts, read: func(v value) (err error) {
		*into, err = v.texts()
		return err
	}}
}

// command reads a list as it is, and a string as a shell's script.
func command(into *[]string) reader {
	return reader{form: formScalar, read: func(v value) error {
		words, err := v.texts()
		if err != nil {
			return err
		}
		if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
			return v.errorf("the command is empty; name a program to run")
		}
		if *into = words; !v.isList() {
			*into = []string{"sh", "-c", words[0]}
		}
		return nil
	}}
}

// pairs reads a mapping of the user's own names to single values.
func pairs[T any](into *map[string]T, parse func(name, text string) (T, error)) reader {
	return reader{form: formOther, read: func(v value) error {
		entries, err := v.entries()
		if err != nil || len(entries) == 0 {
			return err
		}
		*into = make(map[string]T, len(entries))
		for _, entry := range entries {
			store := scalar(func(text string) (err error) {
				(*into)[entry.key], err = parse(entry.key, text)
				return err
			})
			if err := store.read(entry); err != nil {
				return err
			}
		}
		return nil
	}}
}

func asTyped(_, text string) (string, error) { return text, nil }

// section reads a mapping of known keys.
func section(fields []field) reader {
	return reader{
		form: formSection,
		keys: func() []field { return fields },
		read: func(v value) error { return readFields(v, fields) },
	}
}

// optional reads a section into a value that exists only if the section does.
func optional[T any](into **T, keys func(*T) []field) reader {
	return reader{
		form: formSection,
		keys: func() []field { return keys(new(T)) },
		read: func(v value) error {
			*into = new(T)
			return readFields(v, keys(*into))
		},
	}
}

// named reads sections under the user's own names, of which example is one.
func named(example, help string, keys func() []field, read func(value) error) reader {
	return reader{
		form: formSection,
		keys: func() []field { return []field{{example, "", help, section(keys())}} },
		read: func(v value) error {
			entries, err := v.entries()
			if err != nil {
				return err
			}
			return readEach(entries, read)
		},
	}
}

// sections reads a list of sections.
func sections(keys func() []field, read func(value) error) reader {
	return reader{form: formSections, keys: keys, read: func(v value) error { return readEach(v.items(), read) }}
}

func readEach(values []value, read func(value) error) error {
	for _, v := range values {
		if err := read(v); err != nil {
			return err
		}
	}
	return nil
}

// uniqueNames remembers the line on which each name was first given.
type uniqueNames map[string]int

func (seen uniqueNames) add(kind, name string, v value) error {
	if first, ok := seen[name]; ok {
		return v.at("name").errorf("duplicate %s %s, first given on line %d; rename or remove one", kind, quote(name), first)
	}
	seen[name] = v.line
	return nil
}
