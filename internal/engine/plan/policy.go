package plan

import "github.com/s3mover/s3mover/internal/engine/job"

// Policy is what a kind of job does with old, new and source files. The engine goes by this, never by the kind.
type Policy struct {
	// FileByFile jobs only take old files out. One that cannot go stays, and the others still go.
	// Any other job changes each partition as a whole, or rolls back.
	FileByFile bool
	// WholePartitions jobs count the partitions that they change.
	WholePartitions bool
	// KeepsEmptyPartitions leaves the directory of a partition that the job has emptied on purpose.
	KeepsEmptyPartitions bool
	// OwnsSource jobs remove the directories that they empty in their source.
	OwnsSource bool
	// AlwaysRecorded jobs leave a trash entry even with the trash off, so that undo can tell which came last.
	AlwaysRecorded bool
}

// Policy returns that of the plan's kind.
func (h Header) Policy() Policy {
	policy, _ := policyOf(h.Kind)
	return policy
}

func policyOf(kind job.Kind) (_ Policy, known bool) {
	switch kind {
	case job.Load:
		return Policy{WholePartitions: true, KeepsEmptyPartitions: true, OwnsSource: true, AlwaysRecorded: true}, true
	case job.Undo, job.Restore:
		return Policy{WholePartitions: true, OwnsSource: true}, true
	case job.Remove:
		return Policy{FileByFile: true}, true
	case job.Move:
		// Its source may be one file, whose directory is not the job's to remove.
		return Policy{}, true
	}
	return Policy{}, false
}

// Saves reports whether an old file gets a copy in the trash before it leaves the table.
func (h Header) Saves(old File) bool { return !h.Purge && !old.IsMarker() }
