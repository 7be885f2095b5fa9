package agent

import (
	"cmp"
	"runtime/debug"
)

// A release build sets these through the linker.
var version, commit string

// Version names this build and, where it is known, the commit that it was made from.
func Version() string {
	revision := commit
	if info, ok := debug.ReadBuildInfo(); ok && revision == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			}
		}
	}
	if revision == "" {
		return cmp.Or(version, "devel")
	}
	return cmp.Or(version, "devel") + " (commit " + revision[:min(len(revision), 12)] + ")"
}
