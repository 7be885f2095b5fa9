package autoscale

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"covey/placement"
	"covey/transport/wire"
)

const (
	// A lower wish must hold for this many periods, and for at least minHold, which is less than most executors take to start.
	holdPeriods = 4
	minHold     = 5 * time.Second
	// What sh and env exit with when there is no such program.
	exitNotFound = 127
)

func hold(every time.Duration) time.Duration { return max(holdPeriods*every, minHold) }

// wishes is what the command has printed lately. The zero value knows nothing, and so keeps the count for a whole hold.
type wishes struct {
	// count is the group's, as the autoscaler left it.
	count  int
	recent []wish
}

type wish struct {
	at    time.Time
	count int
}

// settle takes a new wish, and returns the highest of the last hold. A count
// that the autoscaler did not set is someone's wish too.
func (w *wishes) settle(now time.Time, hold time.Duration, count, wished int) int {
	if len(w.recent) == 0 || count != w.count {
		w.count, w.recent = count, []wish{{now, count}}
	}
	w.recent = slices.DeleteFunc(w.recent, func(old wish) bool { return old.count <= wished || now.Sub(old.at) >= hold })
	w.recent = append(w.recent, wish{now, wished})
	return w.recent[0].count // each is lower than the one before
}

// readWish takes the last line that the command printed. A fraction is rounded up.
func readWish(result wire.ExecResult) (int, error) {
	where := fmt.Sprintf("the command, run beside %s on %s,", result.ID, result.Node)
	switch said := lastLine(result.Stderr); {
	case result.Error != "":
		return 0, fmt.Errorf("%s failed: %s", where, result.Error)
	case result.ExitCode == exitNotFound:
		return 0, fmt.Errorf("%s was not found (%.200s); a script must be among the files of %s", where, said, result.ID)
	case result.ExitCode != 0 && said != "":
		return 0, fmt.Errorf("%s exited with code %d: %.200s", where, result.ExitCode, said)
	case result.ExitCode != 0:
		return 0, fmt.Errorf("%s exited with code %d", where, result.ExitCode)
	case result.Truncated:
		return 0, fmt.Errorf("%s printed too much; it should print one number", where)
	}
	text := lastLine(result.Stdout)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number < 0 {
		return 0, fmt.Errorf("%s printed %.40q; its last line should be a count, such as 4", where, text)
	}
	return int(math.Ceil(min(number, placement.MaxExecutorsPerGroup))), nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
