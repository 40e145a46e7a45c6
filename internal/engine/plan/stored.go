package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// At returns where a table keeps the plan of an unfinished job.
func At(table store.Location, run string) store.Location {
	return table.Join(lease.DirName + run + lease.PlanSuffix)
}

// Locate reverses At.
func Locate(at store.Location) (table store.Location, run string) {
	return at.Parent().Parent(), strings.TrimSuffix(at.Name(), lease.PlanSuffix)
}

// Save writes the plan into its table. Rewriting it is how a job changes state in one atomic step.
func (p *Plan) Save(ctx context.Context, files *transfer.Client) (Encoded, error) {
	at := At(p.Table, p.Run)
	encoded, err := p.Encode()
	if err == nil {
		err = files.Put(ctx, at, encoded.Data)
	}
	if err != nil {
		return encoded, fmt.Errorf("write the plan %s: %w", at, err)
	}
	return encoded, nil
}

// Stored is a plan as read back, with only its header decoded.
type Stored struct {
	Header
	At      store.Location
	Encoded []byte
}

// Lookup looks for the plan of a run in a listing, which alone can prove that there is none.
func Lookup(ctx context.Context, files *transfer.Client, table store.Location, run string) (store.Object, bool, error) {
	at := At(table, run)
	page, err := files.Page(ctx, store.Query{Prefix: at})
	if err != nil || len(page.Objects) == 0 || page.Objects[0].Location != at {
		return store.Object{}, false, err
	}
	return page.Objects[0], true, nil
}

// Read fetches a plan that a listing has shown. It returns store.ErrNotFound only
// if another listing agrees that the plan has gone since.
func Read(ctx context.Context, files *transfer.Client, listed store.Object) (stored *Stored, err error) {
	table, run := Locate(listed.Location)
	var outcome error
	err = transfer.Retry(ctx, func() error {
		stored, outcome = fetch(ctx, files, listed, table, run)
		if !errors.Is(outcome, store.ErrNotFound) {
			return nil
		}
		if _, exists, err := Lookup(ctx, files, table, run); err != nil {
			outcome = err
		} else if exists {
			return fmt.Errorf("%w: it lists %s, and then does not find it", store.ErrUnavailable, listed.Location)
		}
		return nil
	})
	if err != nil {
		return stored, err
	}
	return stored, outcome
}

// ReadRecord reads the plan that a trash entry keeps of its job.
func ReadRecord(ctx context.Context, files *transfer.Client, entry trash.Entry) (*Plan, error) {
	stored, err := fetch(ctx, files, store.Object{Location: entry.Record()}, entry.Table, entry.Name())
	if err != nil {
		return nil, err
	}
	return stored.Plan()
}

// fetch returns the bytes even if they are not those of a plan of that table and run.
func fetch(
	ctx context.Context, files *transfer.Client, object store.Object, table store.Location, run string,
) (*Stored, error) {
	stored := &Stored{At: object.Location}
	var err error
	stored.Encoded, err = files.Fetch(ctx, object, MaxSize)
	if err == nil {
		stored.Header, err = DecodeHeader(stored.Encoded)
	}
	if err == nil && (stored.Table != table || stored.Run != run) {
		err = format.Damaged(fmt.Errorf("it belongs to job %s of %s", stored.Run, stored.Table))
	}
	return stored, stored.explain(err)
}

// Plan decodes the rest.
func (s *Stored) Plan() (*Plan, error) {
	plan, err := Decode(s.Encoded)
	return plan, s.explain(err)
}

func (s *Stored) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read the plan %s: %w", s.At, err)
}
