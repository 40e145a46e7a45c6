// Package load plans INSERT INTO and INSERT OVERWRITE.
package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// planner plans one load.
type planner struct {
	env            *job.Env
	session        *txn.Session
	table, staging store.Location
	// static is the leading partition levels that the command gives.
	static partition.Path
	// types are those of the partition columns; none without a catalog.
	types partition.Types
}

// Plan checks a load's arguments.
func Plan(ctx context.Context, env *job.Env) (job.Work, error) {
	table, below := env.DestinationTable()
	spelled, rest := partition.Split(below)
	if rest != "" {
		return nil, fmt.Errorf("%s lies inside a partition; name the table, or a partition of it "+
			"(a table under a column=value directory needs --table)", env.Destination)
	}
	given, err := partition.Parse(env.Request.Partition)
	if err != nil {
		return nil, fmt.Errorf("--partition: %w", err)
	}
	l := &planner{env: env, table: table, staging: env.Source.Dir(), static: spelled + given}
	if env.Table != nil {
		l.types = partition.ParseTypes(env.Table.Definition.Types)
	}
	if err := l.static.Check(); err != nil {
		return nil, err
	}
	if err := env.Access.PermitTable(table); err != nil {
		return nil, err
	}
	if err := l.checkPlaces(ctx); err != nil {
		return nil, err
	}
	l.session = txn.NewSession(env, plan.LoadCommand(env.Request, l.staging, table, string(l.static.Canonical())))
	return &txn.Change{Session: l.session, Concerns: lease.Claim{Table: table, Source: l.staging}, Check: l.check}, nil
}

// badStaging marks an error as the staging directory's own fault.
func badStaging(err error) error { return job.Mark(err, job.ErrBadStaging) }

// check reads the staging directory and a sample of the table.
func (l *planner) check(ctx context.Context) (*txn.Draft, error) {
	var staged *staged
	var sample tableSample
	var summary []plan.File
	err := transfer.Together(
		func() (err error) { staged, err = l.scanStaging(ctx); return err },
		func() (err error) { sample, err = l.sampleTable(ctx, ""); return err },
		func() (err error) { summary, err = l.findSummary(ctx); return err },
		func() error { return l.checkPlainTable(ctx) },
		func() error { return l.env.Files.CheckNotFile(ctx, l.table) },
		func() error { return l.checkNeverLoaded(ctx) },
	)
	if err != nil {
		return nil, err
	}
	empty := len(staged.partitions) == 0
	if empty {
		if empties, err := l.checkEmpty(ctx, staged, sample); !empties || err != nil {
			return nil, err
		}
		staged.partitions = []*plan.Partition{{}}
	} else if repeated, err := l.repeatsNamedJob(ctx, staged); repeated || err != nil {
		return nil, err
	} else if err := l.checkNotPartition(ctx, staged); err != nil {
		return nil, err
	}
	path := l.static + partition.Path(staged.partitions[0].From).Filled()
	if err := staged.checkComplete(l.env.Request.RequireSuccess); err != nil {
		return nil, err
	}
	if err := path.Check(); err != nil {
		return nil, badStaging(fmt.Errorf("%s: %w", l.staging, err))
	}
	if sample, err = l.checkColumns(ctx, path, sample); err != nil {
		return nil, err
	}
	if err := l.checkValues(staged.partitions); err != nil {
		return nil, err
	}
	var dirs []string
	for _, part := range staged.partitions {
		dirs = append(dirs, string(part.Dir))
	}
	// In a table without partitions, the summary is listed with the files.
	summarized := len(summary) > 0 && path != ""
	if summarized {
		dirs = append(dirs, partition.SummaryFile)
	}
	fill := func(ctx context.Context, p *plan.Plan) error {
		p.Partitions, p.Discards = staged.partitions, staged.discards
		if err := l.planPartitions(ctx, p, sample); err != nil {
			return err
		}
		if summarized {
			if err := l.planSummary(ctx, p); err != nil {
				return err
			}
		}
		if empty && p.HasOld() {
			return l.checkMeantEmpty(ctx, staged)
		}
		return nil
	}
	claim := lease.Claim{Table: l.table, Source: l.staging, Scope: partition.NewScope(dirs...)}
	return &txn.Draft{Claim: claim, Fill: fill}, nil
}

// planPartitions finds each partition in the catalog and the table, and judges the change to it.
func (l *planner) planPartitions(ctx context.Context, p *plan.Plan, sample tableSample) error {
	known, err := l.findRegistered(ctx, p)
	if err != nil {
		return err
	}
	verifier, err := l.newVerifier(ctx, sample)
	if err != nil {
		return err
	}
	steps := []func() error{func() error { return l.listPartitions(ctx, p, sample) }}
	var batches []batch
	if verifier != nil {
		batches = verifier.stagedBatches(p, known)
		steps = append(steps, func() error { return verifier.checkStaged(ctx, batches) })
	}
	if err := transfer.Together(steps...); err != nil {
		return err
	}
	if err := l.checkProjected(p); err != nil {
		return err
	}
	if err := l.checkSlashes(ctx, p); err != nil {
		return err
	}
	if err := l.checkWhole(p); err != nil {
		return err
	}
	l.recordFacts(p, known, batches)
	return l.checkShrink(ctx, p, verifier)
}

// checkEmpty reports true for the one case in which an empty staging directory
// changes the table: an overwrite of a partition that the command names in full.
func (l *planner) checkEmpty(ctx context.Context, staged *staged, sample tableSample) (empties bool, _ error) {
	request := l.env.Request
	if done, err := l.session.AdoptEarlier(ctx, l.table); done || err != nil {
		return false, err
	}
	if err := l.env.Files.CheckNotFile(ctx, l.staging); err != nil {
		return false, err
	}
	if len(staged.writer.Signs()) > 0 || request.AllowEmpty {
		if err := staged.checkComplete(request.RequireSuccess); err != nil {
			return false, err
		}
	}
	levels := len(l.static.Segments())
	whole := sample.file != "" && levels >= len(sample.path.Segments())
	if l.env.Table != nil {
		whole = levels >= len(l.env.Table.Definition.Columns)
	}
	if !request.AllowEmpty || !request.Overwrite || levels == 0 || !whole {
		return false, badStaging(l.env.NothingTo("load", l.staging))
	}
	return true, nil
}

// checkMeantEmpty wants proof that a writer has produced nothing, since a staging directory is also
// empty once it has been loaded. A load deletes its _SUCCESS, so one that is there under the lease is fresh.
func (l *planner) checkMeantEmpty(ctx context.Context, staged *staged) error {
	if staged.writer.Succeeded() {
		if _, fresh, err := l.env.Files.Find(ctx, l.staging.Join(partition.SuccessFile)); fresh || err != nil {
			return err
		}
	}
	if isNew, err := l.session.IsNewID(ctx, l.table); isNew || err != nil {
		return err
	}
	return badStaging(fmt.Errorf("%s is empty and has no %s, as it is once it has been loaded; to empty %s, "+
		"write that file or give an --id that the table has not seen",
		l.staging, partition.SuccessFile, l.table.Join(string(l.static))))
}

// repeatsNamedJob reports whether the job with this --id has already loaded
// exactly these files, as when a scheduler repeats the writer as well.
func (l *planner) repeatsNamedJob(ctx context.Context, staged *staged) (bool, error) {
	if l.env.Request.ID == "" {
		return false, nil
	}
	entry, err := l.session.Earlier(ctx, l.table)
	if entry == nil || err != nil {
		return false, err
	}
	record, err := plan.ReadRecord(ctx, l.env.Files, *entry)
	if err != nil {
		return false, err
	}
	sameFile := func(a, b plan.Incoming) bool { return a.File == b.File }
	loaded := slices.DeleteFunc(record.Partitions, func(part *plan.Partition) bool { return part.AtTop })
	repeated := slices.EqualFunc(staged.partitions, loaded, func(now, then *plan.Partition) bool {
		return now.From == then.From && slices.EqualFunc(now.New, then.New, sameFile)
	})
	if repeated {
		l.env.Report.Notice("job %s has already loaded these very files; they stay in %s", entry.Job, l.staging)
		l.env.Report.Adopt(*entry)
	}
	return repeated, nil
}
