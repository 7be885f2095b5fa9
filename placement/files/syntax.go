package files

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

var (
	yamlProblem   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// The library counts the lines of these problems from 0, and of the others from 1.
	grammarProblem = regexp.MustCompile(`^did not find expected (key|node content|'-'|',' or|<document)`)
)

// slips are causes that the parser's own message hides, since they are hard to see or look right.
var slips = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^ *\t[ \t]*[^\s#]`), "the line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`^[\s\w.:-]*\x{a0}`), "the line holds a no-break space, as text copied from a page may; retype its spaces"},
	{regexp.MustCompile("^```"), "the line is a Markdown fence; remove it and its twin"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "the line is a comment of another language; remove it, or start it with #"},
	{regexp.MustCompile(`^\s*[A-Za-z_][\w-]*:[^\s:/][^:]*$`), "the colon has no space after it; write key: value"},
}

// syntaxError turns the YAML parser's error into one with a line and a remedy.
func syntaxError(name string, text []byte, err error) error {
	parts := yamlProblem.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
	remedy := "check the indentation, and put quotes around a value that holds ': ' or starts with a sign such as * & ! % @"
	switch anchor := unknownAnchor.FindStringSubmatch(problem); {
	case strings.Contains(problem, "max depth"):
		return tooDeep(name, max(line, 1))
	case anchor != nil:
		line = lineAt(bytes.Index(text, []byte("*"+anchor[1])))
		remedy = "define the anchor with & before its use, or put quotes around text that starts with *"
	case grammarProblem.MatchString(problem):
		line = min(line+1, lineAt(len(bytes.TrimRight(text, " \r\n"))))
		remedy = "check the indentation, quotes and brackets from this line on"
	}
	if slip := slipNear(name, text, line); slip != nil {
		return slip
	}
	return &Error{name, max(line, 1), "not valid YAML: " + problem + "; " + remedy}
}

// slipNear looks at a line and its neighbours, since the parser notices a slip a little early or late.
func slipNear(name string, text []byte, line int) *Error {
	number := 0
	for content := range bytes.Lines(text) {
		if number++; number < line-1 {
			continue
		}
		if number > line+1 {
			break
		}
		for _, slip := range slips {
			if slip.pattern.Match(content) {
				return &Error{name, number, "not valid YAML: " + slip.message}
			}
		}
	}
	return nil
}
