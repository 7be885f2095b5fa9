package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"covey/cmd/covey/internal/render"
	"covey/transport/client"
	"covey/transport/wire"
)

// follow waits for an outcome, with a bar on a terminal. If the context ends first, its error is returned.
func (p *program) follow(ctx context.Context, mesh *client.Client, query wire.ProgressQuery) (wire.Progress, error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	var report func(wire.Progress)
	if p.canDraw(p.Stderr) {
		bar := &progressBar{terminal: p.Stderr.(*os.File)}
		defer bar.clear()
		report = bar.show
	}
	progress, err := mesh.Wait(ctx, query, report)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return progress, err
}

// progressBar is one line on a terminal. Errors in drawing it are of no consequence.
type progressBar struct {
	terminal *os.File
	bar      *progressbar.ProgressBar
}

func (b *progressBar) show(progress wire.Progress) {
	const barCells, frameCells = 20, 12
	if progress.Outcome != "" {
		return
	}
	total := max(progress.Wanted+progress.Stopping, progress.Reached+1) // the bar is never full before the outcome
	if b.bar == nil {
		b.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(b.terminal), progressbar.OptionSetWidth(barCells),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	text := []rune(render.Safe(strings.Join(append([]string{counts(progress)}, progress.Reasons...), "; ")))
	// A line that wraps could not be drawn over.
	if columns, _, err := term.GetSize(int(b.terminal.Fd())); err == nil && columns > 0 {
		text = text[:min(len(text), max(columns-barCells-frameCells, 0))]
	}
	b.bar.ChangeMax(total)
	b.bar.Describe(string(text))
	_ = b.bar.Set(progress.Reached)
}

func (b *progressBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}

func counts(progress wire.Progress) string {
	var parts []string
	if progress.Wanted > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d", progress.Reached, progress.Wanted))
	}
	if progress.Stopping > 0 {
		parts = append(parts, fmt.Sprintf("%d still stopping", progress.Stopping))
	}
	return strings.Join(parts, ", ")
}

// standing ends a message with how far a wait came, and why no further.
func standing(progress wire.Progress) string {
	if text := counts(progress); text != "" {
		return " (" + text + ")" + reasons(progress)
	}
	return reasons(progress)
}

func reasons(progress wire.Progress) string {
	if len(progress.Reasons) == 0 {
		return ""
	}
	return ":\n  " + strings.Join(progress.Reasons, "\n  ")
}
