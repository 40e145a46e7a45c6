package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

const suffix = ".plan"

// At returns where a table keeps the plan of an unfinished job.
func At(table store.Location, entry string) store.Location {
	return table.Join(lease.DirName + entry + suffix)
}

// EntryOf returns the entry that a plan at that location belongs to.
func EntryOf(at store.Location) (entry string, isPlan bool) {
	return strings.CutSuffix(at.Name(), suffix)
}

// Save writes the plan into its table. Rewriting it is how a job changes state in one atomic step.
func Save(ctx context.Context, files *transfer.Client, plan *Plan) (encoded Encoded, err error) {
	at := At(plan.Table, plan.Entry)
	if encoded, err = plan.Encode(); err == nil {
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

// Read fetches a plan, which must be that of the given table and entry.
func Read(ctx context.Context, files *transfer.Client, object store.Object, table store.Location, entry string) (*Stored, error) {
	stored := &Stored{At: object.Location}
	var err error
	if stored.Encoded, err = files.Fetch(ctx, object, MaxSize); err == nil {
		stored.Header, err = DecodeHeader(stored.Encoded)
	}
	if err == nil && (stored.Table != table || stored.Entry != entry) {
		err = format.Damaged(errors.New("it belongs to job " + stored.Entry + " of " + stored.Table.String()))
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
