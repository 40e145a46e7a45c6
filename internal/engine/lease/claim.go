// Package lease gives one job at a time the right to change some partitions of a table.
//
// A contender writes a claim of its own and then lists the others; it may go on
// only if none overlaps. Of two contenders at least one sees the other, so this
// needs only listings that show finished writes, and no conditional request.
//
// A contender lists the claims of its table and of every directory above it. Those
// of tables below, it finds in the listing that it makes of its files anyway.
//
// A holder rewrites its claim every third of the lease, and stops writing when
// it has gone a whole lease without an acknowledged renewal. Others call a claim
// dead once they have watched it stay the same for two leases. No clocks are compared.
package lease

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

const (
	// DirName is the control directory of a table, which holds its claims and plans.
	DirName = "_s3mover/"
	// PlanSuffix and claimSuffix end the names of the files there.
	PlanSuffix, claimSuffix = ".plan", ".claim"

	maxClaimSize = 64 << 20
	// maxLength is above the longest lease that the settings allow, times reservationLeases.
	maxLength = 7 * 24 * time.Hour
)

// Claim says who wants which partitions.
type Claim struct {
	format.Tag
	// Table is the directory whose control directory holds the claim.
	Table store.Location `json:"-"`
	// Optional claims are done without where the store is full, or does not let the job write.
	Optional bool `json:"-"`

	// Run names the job's plan and trash entry.
	Run    string `json:"entry"`
	Holder string `json:"holder"`
	// Source is the directory that the job takes files from, and Scope what it changes.
	Source store.Location  `json:"source"`
	Scope  partition.Scope `json:"scope"`
	// CatalogLock is a claim on the table's own row in the catalog, and on nothing else.
	CatalogLock bool `json:"turn,omitempty"`
	// A job on several machines has one Reservation, and one claim for each Batch under way, numbered from 1.
	Reservation bool `json:"standing,omitempty"`
	Batch       int  `json:"batch,omitempty"`
	// Millis is the length of the holder's lease.
	Millis int64 `json:"lease_ms"`
	// Beat makes each renewal's ETag differ.
	Beat int `json:"beat"`
}

// WholeTable returns a claim on every partition of a table.
func WholeTable(table store.Location) Claim {
	return Claim{Table: table, Source: table.Join(DirName), Scope: partition.NewScope("")}
}

// On returns the claim on a directory or file, in the table that its path shows.
func On(at store.Location) Claim {
	dir := at
	if !at.IsDir() {
		dir = at.Parent()
	}
	table, _ := partition.TableOf(dir)
	// Nothing is taken from this source; it only keeps the claim apart from others'.
	return Claim{Table: table, Source: at.Dir(), Scope: partition.NewScope(at.Rel(table))}
}

// Conflicts reports whether two jobs must not run at once.
func (c Claim) Conflicts(other Claim) bool {
	sameRun := c.Run == other.Run
	switch {
	case c.CatalogLock || other.CatalogLock:
		return c.CatalogLock && other.CatalogLock && c.Table == other.Table
	case c.Table != other.Table:
		return !sameRun && (c.reachesDownTo(other) || other.reachesDownTo(c))
	case sameRun && (c.Reservation || other.Reservation):
		return false
	case sameRun && c.Batch > 0 && other.Batch > 0 && c.Batch != other.Batch:
		return false
	}
	return c.Scope.Overlaps(other.Scope) || c.Source.Overlaps(other.Source)
}

// reachesDownTo reports whether c covers what a claim in a table below its own is about.
func (c Claim) reachesDownTo(lower Claim) bool {
	return c.Table.Contains(lower.Table) && c.Scope.Overlaps(lower.Scope.Below(lower.Table.Rel(c.Table)))
}

// ConflictsWithAny reports whether c Conflicts with one of the others.
func (c Claim) ConflictsWithAny(others []Claim) bool { return slices.ContainsFunc(others, c.Conflicts) }

// TableOfControl reports whether at is a claim or a plan, and of which table.
func TableOfControl(at store.Location) (table store.Location, isControl bool) {
	if !isClaim(at) && !strings.HasSuffix(at.Key, PlanSuffix) {
		return store.Location{}, false
	}
	if at.Parent().Name()+"/" != DirName || !trash.IsName(at.Name()) {
		return store.Location{}, false
	}
	return at.Parent().Parent(), true
}

// IsControlFile reports whether at is a claim, a plan, an unfinished one, or their empty directory.
func IsControlFile(at store.Location) bool {
	if !strings.Contains(at.Key, DirName) {
		return false
	}
	_, isControl := TableOfControl(at)
	unfinished := at.IsTemporary() && at.Parent().Name()+"/" == DirName
	return isControl || unfinished || at.IsDir() && at.Name()+"/" == DirName
}

func isClaim(at store.Location) bool { return strings.HasSuffix(at.Key, claimSuffix) }

func claimTag() format.Tag { return format.Tag{Format: "s3mover-claim", Version: 1} }

func decodeClaim(data []byte) (claim Claim, _ error) {
	if err := claimTag().Decode(data, &claim); err != nil {
		return Claim{}, err
	}
	if claim.Millis <= 0 || claim.Millis > maxLength.Milliseconds() || !slices.IsSorted(claim.Scope) {
		return Claim{}, format.Damaged(errors.New("its lease is not from 1 ms to 7 days, or its scope is not sorted"))
	}
	return claim, nil
}

func (c Claim) ttl() time.Duration { return time.Duration(c.Millis) * time.Millisecond }
