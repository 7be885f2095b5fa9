package settings

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"covey/placement"
	"covey/placement/files"
)

// access moves one setting between its field and its texts, as flags give them.
type access struct {
	form form
	// set takes at least one text, and none that is empty.
	set func(texts []string) error
	// get returns texts that set accepts, or none.
	get func() []string
	// forget keeps the setting from being remembered.
	forget bool
}

type form int

const (
	formSingle form = iota
	formBool
	formList
	formPairs
)

func (f form) repeats() bool { return f == formList || f == formPairs }

func forgotten(a access) access {
	a.forget = true
	return a
}

func single[T comparable](field *T, parse func(string) (T, error), format func(T) string) access {
	return access{
		set: func(texts []string) (err error) {
			if len(texts) > 1 {
				return fmt.Errorf("expected one value, found %d; keep one", len(texts))
			}
			*field, err = parse(texts[0])
			return err
		},
		get: func() []string {
			if *field == *new(T) {
				return nil
			}
			return []string{format(*field)}
		},
	}
}

func format[T any](v T) string { return fmt.Sprint(v) }

func text(field *string, parse func(string) (string, error)) access {
	return single(field, parse, format[string])
}

func boolean(field *bool) access {
	a := single(field, files.ParseBool, format[bool])
	a.form = formBool
	return a
}

// amount is a number that is detected unless it is given.
func amount(field **int64, parse func(string) (int64, error), format func(int64) string) access {
	return single(field, func(text string) (*int64, error) {
		if strings.EqualFold(text, "auto") {
			return nil, nil
		}
		n, err := parse(text)
		return &n, err
	}, func(n *int64) string { return format(*n) })
}

func portRange(low, high *int) access {
	port := whole[int](1, math.MaxUint16)
	return access{
		set: func(texts []string) error {
			text := strings.Join(texts, "-") // a file may give the two ends as a list
			first, last, _ := strings.Cut(text, "-")
			from, fromErr := port(first)
			to, toErr := port(last)
			if fromErr != nil || toErr != nil || from > to {
				return fmt.Errorf("%.80q is not a range of ports; write LOW-HIGH within 1-65535, such as 20000-29999", text)
			}
			*low, *high = from, to
			return nil
		},
		get: func() []string {
			if *high == 0 {
				return nil
			}
			return []string{fmt.Sprintf("%d-%d", *low, *high)}
		},
	}
}

// items splits texts at commas, which no seed, label or resource holds.
func items(texts []string) []string {
	var all []string
	for item := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func seeds(field *[]string) access {
	return access{
		form: formList,
		get:  func() []string { return *field },
		set: func(texts []string) error {
			*field = nil
			for _, item := range items(texts) {
				seed, err := parseSeed(item)
				if err != nil {
					return err
				}
				*field = append(*field, seed)
			}
			return nil
		},
	}
}

// pairs adds to what an earlier source gave, so a flag can add one label to a file's.
func pairs[T comparable](field *map[string]T, parse func(key, text string) (T, error)) access {
	return access{
		form: formPairs,
		get: func() (texts []string) {
			for _, key := range slices.Sorted(maps.Keys(*field)) {
				texts = append(texts, fmt.Sprintf("%s=%v", key, (*field)[key]))
			}
			return texts
		},
		set: func(texts []string) error {
			given := map[string]T{}
			for _, item := range items(texts) {
				key, text, ok := strings.Cut(item, "=")
				if key = strings.TrimSpace(key); !ok {
					return fmt.Errorf("%.80q has no value; write it as key=value", item)
				}
				v, err := parse(key, strings.TrimSpace(text))
				if err != nil {
					return err
				}
				if earlier, seen := given[key]; seen && earlier != v {
					return fmt.Errorf("%s is given as both %v and %v; keep one", key, earlier, v)
				}
				given[key] = v
			}
			merged := map[string]T{}
			maps.Copy(merged, *field)
			maps.Copy(merged, given)
			if len(merged) > placement.MaxLabelsPerNode {
				return fmt.Errorf("%d are past the limit of %d a node; remove some", len(merged), placement.MaxLabelsPerNode)
			}
			*field = merged
			return nil
		},
	}
}
