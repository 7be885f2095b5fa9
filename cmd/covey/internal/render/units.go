package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Number writes cores or GPUs, which come in thousandths, without needless zeros.
func Number(amount float64) string { return rounded(amount, 1000) }

func rounded(amount, steps float64) string {
	return strconv.FormatFloat(math.Round(amount*steps)/steps, 'f', -1, 64)
}

// size writes a size as app files do, to one decimal.
func size(mib int64) string {
	switch {
	case mib == 0:
		return "0"
	case mib < 1<<10:
		return fmt.Sprintf("%dm", mib)
	case mib < 1<<20:
		return rounded(float64(mib)/(1<<10), 10) + "g"
	}
	return rounded(float64(mib)/(1<<20), 10) + "t"
}

// Count writes "1 node" or "2.5 cores".
func Count[N int | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(float64(n)) + " " + noun + "s"
}

// Time writes a moment in the local zone, or nothing for the zero time.
func Time(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.Local().Format(time.DateTime)
}

// age writes a duration in its largest unit.
func age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// pairs writes a map as k=v,k=v in the order of its keys.
func pairs[V string | int | int64](m map[string]V) string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		texts = append(texts, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(texts, ",")
}

// unlessZero leaves a cell empty where there is nothing to tell.
func unlessZero[N int | int64 | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// some lists the first few texts, and counts the rest.
func some(texts []string, limit int) string {
	if len(texts) <= limit {
		return strings.Join(texts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(texts[:limit], ", "), len(texts)-limit)
}
