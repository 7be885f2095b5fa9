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

// matcher is a parsed Selector.
type matcher []labels.Selector

// compile lets an alternative that does not parse match nothing.
func (s Selector) compile() matcher {
	var m matcher
	for _, text := range s {
		parsed, err := labels.Parse(text)
		if err != nil {
			parsed = labels.Nothing()
		}
		m = append(m, parsed)
	}
	return m
}

func (m matcher) matches(nodeLabels map[string]string) bool {
	for _, alternative := range m {
		if alternative.Matches(labels.Set(nodeLabels)) {
			return true
		}
	}
	return len(m) == 0
}

// unmet names what the labels lack: the first failing term of each alternative.
// forbids means that one of them is negative, as !spot is.
func (m matcher) unmet(nodeLabels map[string]string) (text string, forbids bool) {
	var lacks []string
	for _, alternative := range m {
		terms, _ := alternative.Requirements()
		for _, term := range terms {
			if !term.Matches(labels.Set(nodeLabels)) {
				lacks = append(lacks, term.String())
				forbids = forbids || term.Matches(labels.Set{})
				break
			}
		}
	}
	return strings.Join(lacks, " or "), forbids
}
