package validate

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"covey/placement"
)

// The search for a contradiction multiplies lists, and is quadratic in the
// values of one key. Past these sizes it assumes that there is none.
const (
	maxCombinations = 64
	maxValuesTried  = 64
)

// anyOf is a parsed selector: a node must meet all the terms of one alternative.
type anyOf []labels.Requirements

func parse(s placement.Selector) anyOf {
	if len(s) == 0 {
		return anyOf{nil}
	}
	var alternatives anyOf
	for _, text := range s {
		if terms, err := labels.ParseToRequirements(text); err == nil {
			alternatives = append(alternatives, terms)
		}
	}
	return alternatives
}

func meets(terms labels.Requirements, nodeLabels labels.Set) bool {
	return !slices.ContainsFunc(terms, func(term labels.Requirement) bool { return !term.Matches(nodeLabels) })
}

func (s anyOf) matches(nodeLabels map[string]string) bool {
	return slices.ContainsFunc(s, func(terms labels.Requirements) bool { return meets(terms, nodeLabels) })
}

// satisfiable reports whether any labels at all could match every selector.
func satisfiable(selectors ...anyOf) bool {
	combined := anyOf{nil}
	for _, s := range selectors {
		if len(combined)*len(s) > maxCombinations {
			return true
		}
		var next anyOf
		for _, before := range combined {
			for _, terms := range s {
				next = append(next, slices.Concat(before, terms))
			}
		}
		combined = next
	}
	return slices.ContainsFunc(combined, consistent)
}

func consistent(terms labels.Requirements) bool {
	byKey := map[string]labels.Requirements{}
	for _, term := range terms {
		byKey[term.Key()] = append(byKey[term.Key()], term)
	}
	for key, terms := range byKey {
		// If any value will do, one of these does: a stranger, one that is named, or a bound's neighbour.
		values := []string{"?"}
		for _, term := range terms {
			for _, value := range term.ValuesUnsorted() {
				values = append(values, value)
				if n, err := strconv.ParseInt(value, 10, 64); err == nil {
					values = append(values, strconv.FormatInt(n-1, 10), strconv.FormatInt(n+1, 10))
				}
			}
		}
		fits := func(value string) bool { return meets(terms, labels.Set{key: value}) }
		if len(values) <= maxValuesTried && !meets(terms, nil) && !slices.ContainsFunc(values, fits) {
			return false
		}
	}
	return true
}
