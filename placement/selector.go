package placement

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Selector holds label selectors in Kubernetes syntax, of which a node must
// match one. An empty Selector matches every node.
type Selector []string

// ValidateLabel checks that a selector can name the label.
func ValidateLabel(key, value string) error {
	const allowed = "at most 63 letters, digits, ., - and _, with a letter or digit at each end"
	if len(validation.IsQualifiedName(key)) > 0 {
		return invalid("label key %s is not allowed; use %s, after an optional prefix such as example.com/", quote(key), allowed)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return invalid("value %s of label %s is not allowed; use %s", quote(value), key, allowed)
	}
	return nil
}

// Validate checks the selector's syntax and size.
func (s Selector) Validate() error {
	if len(s) > maxListItems {
		return invalid("%d selectors are more than the limit of %d", len(s), maxListItems)
	}
	for _, text := range s {
		if len(text) > maxSelectorBytes {
			return invalid("selector %s is longer than %d bytes", quote(text), maxSelectorBytes)
		}
		if _, err := labels.Parse(text); err != nil {
			return invalid(`%s is not a selector such as "disk=ssd,zone in (a,b),!spot": %.200v`, quote(text), err)
		}
	}
	return nil
}

// key is the same only for selectors that match the same nodes.
func (s Selector) key() string { return strings.Join(s, "\x00") }

// matcher is a parsed Selector.
type matcher []alternative

type alternative struct {
	parsed labels.Selector
	texts  []string // of its terms, since a reason needs one for each node
}

// compile lets an alternative that does not parse match nothing.
func (s Selector) compile() (m matcher) {
	for _, text := range s {
		parsed, err := labels.Parse(text)
		if err != nil {
			parsed = labels.Nothing()
		}
		terms, _ := parsed.Requirements()
		texts := make([]string, len(terms))
		for i := range terms {
			texts[i] = terms[i].String()
		}
		m = append(m, alternative{parsed, texts})
	}
	return m
}

func (m matcher) matches(nodeLabels map[string]string) bool {
	for _, a := range m {
		if a.parsed.Matches(labels.Set(nodeLabels)) {
			return true
		}
	}
	return len(m) == 0
}

// unmet names what the labels lack: the first failing term of each alternative.
// forbids means that one of them is negative, as !spot is.
func (m matcher) unmet(nodeLabels map[string]string) (text string, forbids bool) {
	var lacks []string
	for _, a := range m {
		terms, _ := a.parsed.Requirements()
		for i := range terms {
			if !terms[i].Matches(labels.Set(nodeLabels)) {
				lacks = append(lacks, a.texts[i])
				forbids = forbids || terms[i].Matches(labels.Set(nil))
				break
			}
		}
	}
	return strings.Join(lacks, " or "), forbids
}
