package bench

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sys/unix"
)

// procBytes reads one size from a file such as /proc/PID/status. It is zero for a process that has ended.
func procBytes(pid int, file, key string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+key+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kib, _ := strconv.ParseFloat(number, 64)
	return kib * 1024
}

// pss charges each page in equal parts to the processes that map it.
func pss(pid int) float64 { return procBytes(pid, "smaps_rollup", "Pss") }

// anonymous is the memory that no file backs: heaps and stacks.
func anonymous(pid int) float64 { return procBytes(pid, "smaps_rollup", "Pss_Anon") }

func resident(pid int) float64 { return procBytes(pid, "status", "VmRSS") }

func peakResident(pid int) float64 { return procBytes(pid, "status", "VmHWM") }

// cpuSeconds reads a process's CPU clock, which is finer than the ticks in /proc.
func cpuSeconds(b *testing.B, pid int) float64 {
	const schedulerClock = 2 // see clock_getcpuclockid(3)
	var now unix.Timespec
	check(b, unix.ClockGettime(int32(^pid<<3|schedulerClock), &now))
	return float64(now.Nano()) / 1e9
}

func descriptors(pid int) float64 {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return float64(len(entries))
}

// diskBytes is the room that a tree takes. Files that vanish meanwhile count for nothing.
func diskBytes(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		}
		return nil
	})
	return total
}

// gauge scrapes one value from an agent's metrics.
func gauge(b *testing.B, address, name string) float64 {
	b.Helper()
	response, err := http.Get("http://" + address + "/metrics")
	check(b, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	check(b, err)
	if families[name] == nil {
		b.Fatalf("%s has no metric %s", address, name)
	}
	return families[name].Metric[0].GetGauge().GetValue()
}
