package boot

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

//go:embed wipe.sh
var wipeScript string

// Shell runs a command with sh on one machine and returns what it printed. The
// error of a failed command holds what it complained of. Stdin may be nil.
type Shell func(ctx context.Context, command string, stdin io.Reader) (string, error)

// Host is a machine that takes commands.
type Host struct {
	Site
	Shell Shell
}

// ReadBinary returns the file at path with its digest.
func ReadBinary(path string) (Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Binary{}, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return Binary{}, err
	}
	return Binary{Path: path, Digest: hex.EncodeToString(hash.Sum(nil))}, nil
}

func (h Host) run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	return h.Shell(ctx, h.prelude()+script, stdin)
}

// Arch returns the machine's architecture as Go names it.
func (h Host) Arch(ctx context.Context) (string, error) {
	out, err := h.run(ctx, `echo "$arch"`, nil)
	return strings.TrimSpace(out), err
}

// Put writes a file beneath the machine's directory, whole or not at all.
func (h Host) Put(ctx context.Context, name string, mode fs.FileMode, content io.Reader, bytes int64) error {
	script := fmt.Sprintf(`enter; to=./%s; mkdir -p "${to%%/*}"; cat >"$to.$$"
[ "$(wc -c <"$to.$$")" -eq %d ] || { rm "$to.$$"; echo "it arrived cut short" >&2; exit 1; }
chmod %o "$to.$$"; mv "$to.$$" "$to"`, Quote(name), bytes, mode.Perm())
	if _, err := h.run(ctx, script, content); err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	return nil
}

// PutBinary copies a program to the machine, unless it is there.
func (h Host) PutBinary(ctx context.Context, name string, binary Binary) error {
	there, err := h.run(ctx, `at=$dir/`+Quote(name)+`; [ ! -f "$at" ] || sha256sum <"$at"`, nil)
	if err != nil || strings.HasPrefix(there, binary.Digest) {
		return err
	}
	file, err := os.Open(binary.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return h.Put(ctx, name, 0o755, file, info.Size())
}

// stage copies covey and the plan's script to the machine.
func (h Host) stage(ctx context.Context, plan Plan) error {
	arch, err := h.Arch(ctx)
	if err != nil {
		return err
	}
	// Without a binary for the machine, the script fails and says why.
	if binary, ok := plan.Binaries[arch]; ok {
		if err := h.PutBinary(ctx, "covey", binary); err != nil {
			return err
		}
	}
	script := plan.script(h.Site, nil)
	return h.Put(ctx, "boot.sh", 0o600, strings.NewReader(script), int64(len(script)))
}

// Install carries out the plan, and returns once the agent has been started. It
// leaves a running agent alone, and does not repeat a setup that succeeded.
func (h Host) Install(ctx context.Context, plan Plan) error {
	if err := h.stage(ctx, plan); err != nil {
		return err
	}
	_, err := h.run(ctx, `if running; then rm "$dir/boot.sh"; else sh "$dir/boot.sh"; fi`, nil)
	return err
}

// Revive starts the agent of an installed machine again, unless it runs.
func (h Host) Revive(ctx context.Context) error {
	_, err := h.run(ctx, `running || if [ -s "$dir/unit" ]; then systemctl start "$(cat "$dir/unit")"; else detach start.sh; fi`, nil)
	return err
}

// Covey runs the machine's own covey against its agent.
func (h Host) Covey(ctx context.Context, args ...string) (string, error) {
	return h.run(ctx, `"$dir/covey" `+quoteAll(args)+` --data-dir="$dir/data"`, nil)
}

// Mark says whose a machine is, for providers whose machines have no tags.
type Mark struct {
	Version   int    `json:"version"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	Name      string `json:"name"`
	Pool      string `json:"pool"`
}

const markVersion = 1

func (m Mark) assignment() string {
	m.Version = markVersion
	encoded, _ := json.Marshal(m) // plain data always encodes
	return "mark=" + Quote(string(encoded)) + "\n"
}

// Claim marks a free machine and sets the plan going, if there is one. The
// mark and the start are one step, so a claim that is cut off leaves the machine free.
func (h Host) Claim(ctx context.Context, mark Mark, plan *Plan) error {
	// Wipe removes the whole directory, so it must hold nothing of anyone else's.
	const vacant = `if ls -A "$dir" 2>/dev/null | grep -qvE '^(covey|boot\.sh)(\.[0-9]+)?$'; then
echo "$dir is in use: empty it, or choose another dir" >&2; exit 1; fi`
	if _, err := h.run(ctx, vacant, nil); err != nil {
		return err
	}
	script := mark.assignment() + `enter; (set -C; printf '%s\n' "$mark" >machine)`
	if plan != nil {
		if err := h.stage(ctx, *plan); err != nil {
			return err
		}
		script += "; detach boot.sh"
	}
	_, err := h.run(ctx, script, nil)
	return err
}

// inspectScript looks twice, since a process has no command line for a moment as it starts.
const inspectScript = `cat "$dir/machine" 2>/dev/null || echo
[ -f "$dir/pid" ] || [ -f "$dir/unit" ] || [ -f "$dir/failure" ] || exit 0
running || { sleep 0.2; running; } || cat "$dir/failure" 2>/dev/null ||
{ echo "the agent is not running:"; tail -c 2000 "$dir/log" 2>/dev/null || true; }`

// Inspect returns the machine's mark, which is zero on a free one, and why its
// agent does not run although it was started.
func (h Host) Inspect(ctx context.Context) (mark Mark, failure string, err error) {
	out, err := h.run(ctx, inspectScript, nil)
	if err != nil {
		return Mark{}, "", err
	}
	line, failure, _ := strings.Cut(out, "\n")
	if line != "" {
		if err := json.Unmarshal([]byte(line), &mark); err != nil {
			return Mark{}, "", fmt.Errorf("read %s/machine: %w", h.Dir, err)
		}
	}
	if mark.Version > markVersion {
		return Mark{}, "", fmt.Errorf("%s/machine was written by a newer covey: upgrade this program", h.Dir)
	}
	return mark, strings.TrimSpace(failure), nil
}

// Wipe stops the agent and its executors and removes the machine's directory, if it bears this mark.
func (h Host) Wipe(ctx context.Context, mark Mark) error {
	_, err := h.run(ctx, mark.assignment()+wipeScript, nil)
	return err
}
