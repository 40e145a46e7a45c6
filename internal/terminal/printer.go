package terminal

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/mover"
)

// Printer sends results to one stream and messages to another. It is not safe for concurrent use.
type Printer struct {
	// JSON prints one record a line. Quiet leaves out all but errors and what was asked for.
	JSON, Quiet bool
	// DryRun prints what would happen to each file.
	DryRun bool

	out *bufio.Writer
	log io.Writer
	err error
}

// NewPrinter returns a Printer. Call Flush when done.
func NewPrinter(out, log io.Writer) *Printer {
	return &Printer{out: bufio.NewWriterSize(out, 64<<10), log: log}
}

// Event prints one event.
func (p *Printer) Event(event mover.Event) {
	found := slices.Contains([]mover.EventType{mover.Object, mover.Directory, mover.TrashEntry, mover.Statistics, mover.Staging}, event.Type)
	message := event.Type == mover.Failed || event.Type == mover.Notice || event.Type == mover.Skipped
	switch {
	case p.Quiet && !found && event.Type != mover.Failed:
	case p.JSON:
		p.Record(event)
		if event.Type == mover.Notice {
			_ = p.Flush() // A notice often comes before a long wait. Flush keeps the error.
		}
	case message:
		p.Log(describeEvent(event))
	case event.Type == mover.Statistics:
		p.statistics(event)
	case event.Type == mover.Partition:
	case found || p.DryRun || event.Files != nil:
		p.Line(describeEvent(event))
	}
}

// Summary prints a job's outcome, with its error if it has one. As JSON it is always the last
// record, even for a command that is no job and has no kind.
func (p *Printer) Summary(kind mover.Kind, summary mover.Summary, err error) {
	if p.JSON {
		record := struct {
			Type string `json:"type"`
			mover.Summary
			Error string `json:"error,omitempty"`
		}{Type: "summary", Summary: summary}
		if err != nil {
			record.Error = err.Error()
		}
		p.Record(record)
		return
	}
	didSomething := summary.Objects+summary.Partitions+summary.Trashed+summary.Skipped > 0
	if p.Quiet || kind == "" || kind == mover.List || kind == mover.TrashList || kind == mover.Scratch || err != nil && !didSomething {
		return
	}
	p.Line(describeSummary(kind, summary))
	if summary.Trash != "" {
		p.Line("trash: " + summary.Trash)
	}
}

// Record prints a value as a line of JSON.
func (p *Printer) Record(value any) {
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	p.err = cmp.Or(p.err, encoder.Encode(value))
}

// Line prints a line of the result.
func (p *Printer) Line(text string) {
	_, err := p.out.WriteString(Printable(text) + "\n")
	p.err = cmp.Or(p.err, err)
}

// Log prints a message.
func (p *Printer) Log(text string) { _, _ = fmt.Fprintln(p.log, "s3mover: "+Printable(text)) }

// Flush writes what is buffered, and returns the first error in writing any result.
func (p *Printer) Flush() error {
	p.err = cmp.Or(p.err, p.out.Flush())
	return p.err
}

// Settings prints each setting with its origin.
func (p *Printer) Settings(settings []mover.Setting) {
	for _, setting := range settings {
		if p.JSON {
			p.Record(struct {
				Type string `json:"type"`
				mover.Setting
			}{"setting", setting})
		} else {
			p.Line(fmt.Sprintf("%-68s # %s", setting.Key+"="+setting.Value, setting.Origin))
		}
	}
}

// Job prints one of a daemon's jobs.
func (p *Printer) Job(record daemon.Record) {
	if p.JSON {
		p.Record(struct {
			Type string `json:"type"`
			daemon.Record
		}{"job", record})
		return
	}
	job := strings.Join(slices.DeleteFunc([]string{string(record.Job.Kind), record.Job.Source, record.Job.Destination, record.Job.Table}, func(word string) bool { return word == "" }), " ")
	p.Line(strings.TrimSpace(fmt.Sprintf("%s  %s  %-9s  %d/%d files  %s  %s",
		record.ID, record.Created.Format(time.DateTime), record.State, record.Progress.Done, record.Progress.Total, job, record.Error)))
}
