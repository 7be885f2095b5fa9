package files

import "covey/placement"

func queueFields(q *placement.Queue) []field {
	return []field{
		{"name", "ml", "the name that apps give as their queue", nameOf("queue", &q.Name)},
		{"require", "gpu=true", "a label selector that binds all its apps", selector(&q.Require)},
		{"max_cores", "64", "a cap on the cores of all its apps together", parsed(&q.MaxMilliCores, positive(ParseCores))},
	}
}

func queues(into *[]placement.Queue) reader {
	seen := uniqueNames{}
	return sections(func() []field { return queueFields(new(placement.Queue)) }, func(v value) error {
		var q placement.Queue
		if err := readFields(v, queueFields(&q)); err != nil {
			return err
		}
		if q.Name == "" {
			return v.errorf("the queue has no name; add one, as in {name: ml}")
		}
		if err := q.Validate(); err != nil {
			return v.errorf("%v", err)
		}
		*into = append(*into, q)
		return seen.add("queue", q.Name, v)
	})
}
