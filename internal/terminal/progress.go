package terminal

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/s3mover/s3mover/mover"
)

const redrawInterval = 150 * time.Millisecond

// ShowProgress draws a bar until stop is called, if messages go to a terminal
// that results do not flood. Meanwhile messages print above the bar.
func (p *Printer) ShowProgress(progress *mover.Progress) (stop func()) {
	file, isFile := p.stderr.(*os.File)
	if p.Quiet || p.JSON || p.DryRun || !isFile || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	bars := mpb.New(mpb.WithOutput(file), mpb.WithRefreshRate(redrawInterval))
	bar := bars.AddBar(0,
		mpb.PrependDecorators(decor.CountersNoUnit("%d / %d files")),
		mpb.AppendDecorators(
			decor.AverageSpeed(0, "%.0f/s, "), decor.AverageETA(decor.ET_STYLE_GO), decor.Name(" left"),
		),
	)
	// The terminal's output can be paused, and the job must not pause with it.
	usual, aboveBar := p.messages, newBacklog(bars)
	p.messages = aboveBar
	done := make(chan struct{})
	var updating sync.WaitGroup
	updating.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(redrawInterval / 2):
				bar.SetTotal(progress.Total.Load(), false)
				bar.SetCurrent(progress.Done.Load())
			}
		}
	})
	return func() {
		close(done)
		updating.Wait()
		_ = aboveBar.close(context.Background())
		bar.Abort(true)
		bars.Wait()
		p.messages = usual
	}
}
