package files

import (
	"maps"
	"slices"
	"strings"
)

// Setting is one key of a settings file.
type Setting struct {
	Name string
	// Values are as a repeated flag would give them: a list item by item, and a mapping as key=value.
	Values []string
	Line   int
}

// Settings reads a flat file of settings. names maps each key that the file
// may have to the setting's name; in keys, '_' stands for '-'.
func Settings(name string, data []byte, names map[string]string) ([]Setting, error) {
	doc, err := document(name, data, MaxAppBytes)
	if err != nil {
		return nil, err
	}
	entries, err := doc.entries()
	if err != nil {
		return nil, err
	}
	var settings []Setting
	lines := map[string]int{}
	for _, entry := range entries {
		setting := Setting{Name: names[strings.ReplaceAll(entry.key, "_", "-")], Line: entry.line}
		if setting.Name == "" {
			doc.line = entry.line
			return nil, unknownKey(doc, entry.key, slices.Sorted(maps.Keys(names)))
		}
		if first, seen := lines[setting.Name]; seen {
			return nil, entry.errorf("duplicate key, first given on line %d; keep one of the two", first)
		}
		lines[setting.Name] = entry.line
		if entry.isNull() {
			continue
		}
		if setting.Values, err = flagValues(entry); err != nil {
			return nil, err
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

func flagValues(v value) ([]string, error) {
	if !v.isMap() {
		return v.texts()
	}
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	values := make([]string, len(entries))
	for i, entry := range entries {
		text, err := entry.text()
		if err != nil {
			return nil, err
		}
		values[i] = entry.key + "=" + text
	}
	return values, nil
}
