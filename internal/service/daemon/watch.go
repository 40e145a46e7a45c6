package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// retryAfterPolls is how many watch intervals pass before a failed load is tried again.
const retryAfterPolls = 6

// Watch loads each directory directly under Root into Table, once it has a _SUCCESS.
type Watch struct {
	Root, Table string
	Overwrite   bool
}

// ParseWatch reads "ROOT,TABLE" or "ROOT,TABLE,overwrite", quoted as in CSV.
func ParseWatch(text string) (Watch, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	fields, err := reader.Read()
	overwrite := len(fields) == 3 && strings.EqualFold(fields[2], "overwrite")
	if err != nil || len(fields) != 2 && !overwrite {
		return Watch{}, fmt.Errorf("--watch takes ROOT,TABLE or ROOT,TABLE,overwrite, not %q", text)
	}
	return Watch{Root: fields[0], Table: fields[1], Overwrite: overwrite}, nil
}

func (w Watch) job(dir string) mover.Job {
	return mover.Job{Kind: mover.Load, Source: dir, Destination: w.Table, Overwrite: w.Overwrite, RequireSuccess: true}
}

// key is the Idempotency-Key for one _SUCCESS file as it was written. Keys are stored, so this must not change.
func (w Watch) key(marker mover.Event) string {
	identity := fmt.Append(nil, w, marker.Location, marker.ETag, marker.Modified.UnixMilli())
	return fmt.Sprintf("watch-%x", sha256.Sum256(identity))
}

func (d *Daemon) checkWatches() error {
	var roots []store.Location
	for _, watch := range d.config.Watches {
		if err := d.check(watch.job(watch.Root)); err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
		root, err := store.Parse(watch.Root)
		if err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
		if slices.ContainsFunc(roots, root.Overlaps) {
			return fmt.Errorf("--watch: two rules would take from %s", root)
		}
		roots = append(roots, root)
	}
	return nil
}

// poll loads the finished directories one at a time, oldest first, so that of two
// overwrites the later one wins. For the same reason a failed load holds up the rest.
//
// A job's key names its _SUCCESS and is stored with the job in one step, so no
// restart can submit it twice.
func (d *Daemon) poll(ctx context.Context, watch Watch) error {
	markers, err := d.successMarkers(ctx, watch.Root)
	if err != nil {
		return err
	}
	dueForRetry := func(record Record) bool {
		return needsRetry(record) && time.Since(record.Finished) > retryAfterPolls*d.config.WatchInterval
	}
	for _, marker := range markers {
		job := watch.job(strings.TrimSuffix(marker.Location, partition.SuccessFile))
		record, err := d.submit(Record{Job: job, IdempotencyKey: watch.key(marker)}, dueForRetry)
		if err != nil {
			return err
		}
		record, err = d.wait(ctx, record.ID)
		if err != nil {
			return err
		}
		if !record.Ended() || needsRetry(record) {
			return nil
		}
	}
	return nil
}

// needsRetry is true of a load that failed for any reason but a fault in its own directory or a user's cancel.
func needsRetry(record Record) bool {
	switch {
	case record.State != Failed || record.CancelRequested:
		return false
	case record.BadStaging != nil:
		return !*record.BadStaging
	default:
		// The first release loaded later directories past any refused one, which must not replace them now.
		return record.Outcome != mover.Refused
	}
}

// successMarkers returns the _SUCCESS files of the directories directly under root, oldest first.
func (d *Daemon) successMarkers(ctx context.Context, root string) ([]mover.Event, error) {
	dirs, err := d.listed(ctx, root, mover.Directory)
	if err != nil {
		return nil, err
	}
	var markers []mover.Event
	for _, dir := range dirs {
		// A writer's own hidden directory, or one partition of its output, is not a finished run.
		name := path.Base(dir.Location)
		if partition.HiddenPart(name) != "" || strings.Contains(name, "=") {
			continue
		}
		marker := dir.Location + partition.SuccessFile
		found, err := d.listed(ctx, marker, mover.Object)
		if err != nil {
			return nil, err
		}
		for _, object := range found {
			if object.Location == marker {
				markers = append(markers, object)
			}
		}
	}
	slices.SortStableFunc(markers, func(a, b mover.Event) int { return a.Modified.Compare(b.Modified) })
	return markers, nil
}

func (d *Daemon) listed(ctx context.Context, location string, what mover.EventType) ([]mover.Event, error) {
	var found []mover.Event
	collect := func(event mover.Event) {
		if event.Type == what {
			found = append(found, event)
		}
	}
	job := mover.Job{Kind: mover.List, Source: location, AllowEmpty: true}
	_, err := d.mover.Run(ctx, job, mover.Observer{Event: collect})
	return found, err
}
