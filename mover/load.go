package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// load is one INSERT INTO or INSERT OVERWRITE.
type load struct {
	*table
	staging store.Location
	// static is the leading partition levels that the command gives.
	static partition.Path
}

func (r *run) load(ctx context.Context) error {
	dir, below := partition.TableOf(r.destination)
	spelled, rest := partition.Split(below)
	if rest != "" {
		return fmt.Errorf("%s lies inside a partition; name the table, or a partition of it", r.destination)
	}
	given, err := partition.Parse(r.job.Partition)
	if err != nil {
		return fmt.Errorf("--partition: %w", err)
	}
	l := &load{table: r.openTable(dir), staging: r.source.Dir(), static: spelled + given}
	r.identify(l.staging, dir, l.static.Canonical(), r.registered != nil)
	if err := cmp.Or(l.static.Check(), r.mover.permitTable(dir)); err != nil {
		return err
	}
	if err := l.checkPlaces(ctx); err != nil {
		return err
	}
	return l.change(ctx, lease.Claim{Source: l.staging}, l.check)
}

func (l *load) checkPlaces(ctx context.Context) error {
	if l.mover.trashOf(l.dir).Contains(l.dir) || strings.Contains("/"+l.dir.Key, "/"+lease.DirName) {
		return fmt.Errorf("%s is one of s3mover's own directories, not a table", l.dir)
	}
	if root := l.mover.trashOf(l.dir); l.dir.Contains(root) && partition.HiddenPart(root.Rel(l.dir)) == "" || l.staging.Contains(root) && !l.staging.Contains(l.dir) {
		return fmt.Errorf("the trash %s lies inside the table or the staging directory; set another s3mover.trash.root", root)
	}
	if l.dir.Contains(l.staging) && l.dir != l.staging {
		if hidden := partition.HiddenPart(l.staging.Rel(l.dir)); hidden == "" || strings.HasSuffix(hidden, lease.DirName) {
			return fmt.Errorf("the staging directory %s lies inside the table, where readers see it; move it out, or under a name that starts with _ or a dot", l.staging)
		}
		return nil
	}
	return l.checkApart(ctx, l.staging, l.dir)
}

// check is step 1 of the protocol. It reads the staging directory and a sample of the table, and writes nothing.
func (l *load) check(ctx context.Context) (*draft, error) {
	var staged *staged
	var sample tableSample
	err := together(
		func() (err error) { staged, err = l.scanStaging(ctx); return err },
		func() (err error) { sample, err = l.sampleTable(ctx); return err },
		func() error { return l.checkPlainTable(ctx) },
		func() error { return l.checkNotObject(ctx, l.dir) },
	)
	if err != nil {
		return nil, err
	}
	if len(staged.partitions) == 0 {
		if proceed, err := l.handleEmpty(ctx, staged, sample); !proceed || err != nil {
			return nil, err
		}
	} else if repeated, err := l.repeatsNamedJob(ctx, staged); repeated || err != nil {
		return nil, err
	}
	path := l.static + partition.Path(staged.partitions[0].From)
	if err := cmp.Or(staged.checkComplete(l.job.RequireSuccess), path.Check()); err != nil {
		return nil, classed{fmt.Errorf("%s: %w", l.staging, err), ErrBadStaging}
	}
	if sample, err = l.checkColumns(ctx, path, sample); err != nil {
		return nil, err
	}
	dirs := make([]string, len(staged.partitions))
	for i, part := range staged.partitions {
		part.Dir = format.Bytes(l.static) + part.From
		dirs[i] = string(part.Dir)
	}
	claim := lease.Claim{Source: l.staging, Scope: partition.NewScope(dirs...)}
	return &draft{claim: claim, fill: func(ctx context.Context, plan *journal.Plan) error {
		plan.Partitions, plan.Litter = staged.partitions, staged.litter
		if err := l.findRegistered(ctx, plan); err != nil {
			return err
		}
		return l.planPartitions(ctx, plan, sample)
	}}, nil
}

// handleEmpty reports true for the one case in which an empty staging directory
// changes the table: an overwrite of a partition that the command names in full.
func (l *load) handleEmpty(ctx context.Context, staged *staged, sample tableSample) (bool, error) {
	if done, err := l.adoptEarlier(ctx); done || err != nil {
		return false, err
	}
	if err := l.checkNotObject(ctx, l.staging); err != nil {
		return false, err
	}
	if staged.unfinished != "" || l.job.AllowEmpty {
		if err := staged.checkComplete(l.job.RequireSuccess); err != nil {
			return false, fmt.Errorf("%s: %w", l.staging, err)
		}
	}
	whole := sample.file != "" && len(l.static.Segments()) >= len(sample.path.Segments())
	if l.registered != nil {
		whole = len(l.static.Segments()) >= len(l.registered.Table.Columns)
	}
	if !l.job.AllowEmpty || !l.job.Overwrite || l.static == "" || !whole {
		if err := l.nothingIn(l.staging); err != nil {
			return false, classed{err, ErrBadStaging}
		}
		return false, nil
	}
	staged.partitions = []*journal.Partition{{}}
	return true, nil
}

// repeatsNamedJob reports whether the job with this --id has already loaded
// exactly these files, as when a scheduler repeats the writer as well.
func (l *load) repeatsNamedJob(ctx context.Context, staged *staged) (bool, error) {
	if l.job.ID == "" {
		return false, nil
	}
	entry, err := l.earlier(ctx)
	if entry == nil || err != nil {
		return false, err
	}
	record, err := l.readRecord(ctx, *entry)
	if err != nil {
		return false, err
	}
	repeated := slices.EqualFunc(staged.partitions, record.Partitions, func(now, then *journal.Partition) bool {
		return now.From == then.From && slices.EqualFunc(now.New, then.New, func(a, b journal.Incoming) bool { return a.File == b.File })
	})
	if repeated {
		l.report.notice("job %s has already loaded these very files; they stay in %s", entry.Job, l.staging)
		l.adopt(*entry)
	}
	return repeated, nil
}
