package terminal

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/s3mover/s3mover/mover"
)

const barWidth = 30

// statistics prints the advice as SQL, with its reasons as comments, so that it can be pasted.
func (p *Printer) statistics(event mover.Event) {
	report := event.Tuning
	p.Line(fmt.Sprintf("%s: %s, format %s", event.Location, files(*event.Files, event.Size), report.Format))
	small := report.SmallFiles
	p.Line(fmt.Sprintf("small files  %s  %s under 16 MB", bar(small, *event.Files), humanize.Comma(small)))
	if len(report.Largest) > 1 {
		p.Line("")
		p.Line(fmt.Sprintf("The largest partition is %.1fx the median of %s:", report.Skew, size(report.MedianBytes)))
		for _, part := range report.Largest {
			share := bar(part.Bytes, report.Largest[0].Bytes)
			name := cmp.Or(part.Name, "in no partition")
			p.Line(fmt.Sprintf("%11s  %s  %s (%s)", size(part.Bytes), share, name, count(part.Files, "file")))
		}
	}
	p.Line("")
	for _, advice := range report.Advice {
		p.Line("-- " + advice.Why)
		for _, statement := range advice.Set {
			p.Line(statement)
		}
	}
	p.Line("")
}

func bar(part, whole int64) string {
	filled := int(math.Ceil(barWidth * float64(part) / float64(max(whole, 1))))
	return strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled)
}
