package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// samples are repeated measures of one thing, in seconds, bytes or a count.
type samples []float64

func repeat(times int, measure func() float64) (s samples) {
	for range times {
		s = append(s, measure())
	}
	return s
}

func (s samples) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	at := q * float64(len(s)-1)
	return (sorted[int(math.Floor(at))] + sorted[int(math.Ceil(at))]) / 2
}

func (s samples) median() float64 { return s.quantile(0.5) }

// describe gives the median and the spread: the whole range of a few samples, the 5th to 95th percentile of many.
func (s samples) describe(unit func(float64) string) string {
	const many = 100
	switch {
	case len(s) == 0:
		return "not run"
	case len(s) == 1:
		return unit(s[0])
	case len(s) >= many:
		return fmt.Sprintf("%s (%s to %s, n=%d)", unit(s.median()), unit(s.quantile(0.05)), unit(s.quantile(0.95)), len(s))
	}
	return fmt.Sprintf("%s (%s to %s, n=%d)", unit(s.median()), unit(slices.Min(s)), unit(slices.Max(s)), len(s))
}

// plain keeps three significant digits, and all of the whole part.
func plain(x float64) string {
	decimals := 0
	if x != math.Trunc(x) {
		decimals = max(0, 2-int(math.Floor(math.Log10(math.Abs(x)))))
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

func duration(seconds float64) string {
	if seconds < 1 {
		return plain(seconds*1000) + " ms"
	}
	return plain(seconds) + " s"
}

func size(bytes float64) string {
	if math.Abs(bytes) < 1<<20 {
		return plain(bytes/(1<<10)) + " KiB"
	}
	return plain(bytes/(1<<20)) + " MiB"
}

func percent(share float64) string { return plain(100*share) + "%" }

// atLeast and atMost state a target, and whether a ratio meets it.
func atLeast(ratio, target float64) string { return verdict("at least", target, ratio >= target) }
func atMost(ratio, target float64) string  { return verdict("at most", target, ratio <= target) }

func verdict(bound string, target float64, met bool) string {
	if met {
		return fmt.Sprintf("%s %g: met", bound, target)
	}
	return fmt.Sprintf("%s %g: MISSED", bound, target)
}

// heading begins a Markdown table.
func heading(columns ...string) {
	fmt.Println()
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
