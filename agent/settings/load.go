package settings

import (
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"covey/placement/files"
)

const configFlag = "config"

// Register adds every setting, and --config, to flags. It keeps a flag that is there already.
func Register(flags *pflag.FlagSet) {
	config := setting{name: configFlag, help: "read settings from `FILE`; \"covey template agent\" prints one"}
	for _, row := range append(table(new(Settings)), config) {
		switch {
		case flags.Lookup(row.name) != nil:
		case row.form == formBool:
			flags.Bool(row.name, false, row.help)
		case row.form.repeats():
			flags.StringArray(row.name, nil, row.help+" (repeatable)")
		default:
			flags.String(row.name, "", row.help)
		}
	}
}

// given is one setting as one source gave it.
type given struct {
	name  string
	texts []string
	// file and line place an error. The file may be a flag or a variable.
	file string
	line int
}

func (g given) fault(message string) error {
	if g.line != 0 {
		message = g.name + ": " + message
	}
	return &files.Error{File: g.file, Line: g.line, Message: message}
}

// Load returns the defaults, overridden by the file that --config or
// COVEY_CONFIG names, then by variables, then by the parsed flags.
func Load(flags *pflag.FlagSet, getenv func(string) string) (Settings, error) {
	path := getenv(variable(configFlag))
	if flags.Changed(configFlag) {
		path = flags.Lookup(configFlag).Value.String()
	}
	inFile, err := fromFile(path)
	if err != nil {
		return Settings{}, err
	}
	winners := map[string][]given{}
	for _, source := range [][]given{inFile, fromVariables(getenv), fromFlags(flags)} {
		if err := overlay(winners, source); err != nil {
			return Settings{}, err
		}
	}
	return build(winners)
}

// overlay lays a source over those before it.
func overlay(winners map[string][]given, source []given) error {
	rows := table(new(Settings))
	hasToken := false
	for _, g := range source {
		g.texts = slices.DeleteFunc(slices.Clone(g.texts), func(text string) bool { return text == "" })
		if g.name == tokenKey || g.name == tokenFileKey {
			if len(g.texts) == 0 {
				continue
			}
			if hasToken {
				return g.fault("both a token and a token file are given; keep one")
			}
			hasToken = true
			delete(winners, tokenKey)
			delete(winners, tokenFileKey)
		}
		adds := slices.ContainsFunc(rows, func(row setting) bool { return row.name == g.name && row.form == formPairs })
		if !adds || len(g.texts) == 0 {
			winners[g.name] = nil
		}
		winners[g.name] = append(winners[g.name], g)
	}
	return nil
}

// build sets what was given. A setting that was given empty keeps its default.
func build(winners map[string][]given) (Settings, error) {
	s := Default()
	s.stated = map[string]bool{}
	for _, row := range table(&s) {
		for _, g := range winners[row.name] {
			s.stated[row.name] = true
			if len(g.texts) == 0 {
				continue
			}
			if err := row.set(g.texts); err != nil {
				return Settings{}, g.fault(err.Error())
			}
		}
	}
	return s, nil
}

func fromFile(path string) ([]given, error) {
	if path == "" {
		return nil, nil
	}
	data, err := readFile(path)
	if err != nil {
		return nil, &files.Error{File: "--" + configFlag, Message: err.Error()}
	}
	names := map[string]string{}
	for _, row := range table(new(Settings)) {
		for _, name := range row.names() {
			names[name] = row.name
		}
	}
	entries, err := files.Settings(path, data, names)
	source := make([]given, len(entries))
	for i, entry := range entries {
		source[i] = given{entry.Name, entry.Values, path, entry.Line}
	}
	return source, err
}

func fromVariables(getenv func(string) string) (source []given) {
	for _, row := range table(new(Settings)) {
		for _, name := range row.names() {
			if text := getenv(variable(name)); text != "" {
				source = append(source, given{name: row.name, texts: []string{text}, file: variable(name)})
			}
		}
	}
	return source
}

func fromFlags(flags *pflag.FlagSet) (source []given) {
	for _, row := range table(new(Settings)) {
		if !flags.Changed(row.name) {
			continue
		}
		value := flags.Lookup(row.name).Value
		texts := []string{value.String()}
		if list, ok := value.(pflag.SliceValue); ok {
			texts = list.GetSlice()
		}
		source = append(source, given{name: row.name, texts: texts, file: "--" + row.name})
	}
	return source
}

// readFile stops one byte past the limit on files, so that a wrong path cannot fill memory.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, files.MaxAppBytes+1))
}
