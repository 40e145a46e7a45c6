package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/s3mover/s3mover/internal/format"
)

// The buckets of the state file; docs/formats.md describes them.
const (
	metaBucket   = "meta"
	jobsBucket   = "jobs"
	keysBucket   = "idempotency-keys"
	tablesBucket = "tables"
	formatKey    = "format"
)

var errNoJob = errors.New("no such job; it may have left the history")

// state is what the daemon keeps on disk. A method that returns has synced its change.
type state struct {
	db *bolt.DB
	// history is the most ended jobs to keep, and ended how many there are. Write transactions guard it.
	history, ended int
}

// served is a table that the daemon looks after.
type served struct {
	Last time.Time `json:"last_job"`
	// KeepMinutes is the longest fs.trash.interval that any of its jobs had.
	KeepMinutes float64 `json:"keep_minutes"`
}

func openState(path string, history int) (*state, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another daemon is using %s", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &state{db: db, history: history}, nil
}

func prepare(tx *bolt.Tx) error {
	tag := format.Tag{Format: "s3mover-daemon-state", Version: 1}
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		return tag.Decode(meta.Get([]byte(formatKey)), new(format.Tag))
	}
	for _, name := range []string{metaBucket, jobsBucket, keysBucket, tablesBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return put(tx, metaBucket, formatKey, tag)
}

func put(tx *bolt.Tx, bucket, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Bucket([]byte(bucket)).Put([]byte(key), data)
}

// get returns errNoJob for a missing key.
func get[T any](tx *bolt.Tx, bucket, key string) (value T, err error) {
	data := tx.Bucket([]byte(bucket)).Get([]byte(key))
	if data == nil {
		return value, errNoJob
	}
	return value, format.Damaged(json.Unmarshal(data, &value))
}

// load visits every job, oldest first. It is for the start, before any other use.
func (s *state) load(visit func(Record)) error {
	return s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(jobsBucket)).ForEach(func(id, _ []byte) error {
			record, err := get[Record](tx, jobsBucket, string(id))
			if err != nil {
				return fmt.Errorf("job %s in %s: %w", id, s.db.Path(), err)
			}
			if visit(record); record.Ended() {
				s.ended++
			}
			return nil
		})
	})
}

// add stores a new job, and gives it an id that sorts after all earlier ones.
func (s *state) add(record *Record, random string) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		sequence, err := tx.Bucket([]byte(jobsBucket)).NextSequence()
		if err != nil {
			return err
		}
		record.ID = fmt.Sprintf("%09d-%s", sequence, random)
		if record.IdempotencyKey != "" {
			err = put(tx, keysBucket, record.IdempotencyKey, record.ID)
		}
		return errors.Join(err, put(tx, jobsBucket, record.ID, record))
	})
}

// end stores an ended job and notes its table, if any. It returns the jobs that left the history.
func (s *state) end(record Record, table string, keep time.Duration) (evicted []string, err error) {
	err = s.db.Update(func(tx *bolt.Tx) error {
		if table != "" {
			known, _ := get[served](tx, tablesBucket, table)
			if err := put(tx, tablesBucket, table, served{record.Finished, max(known.KeepMinutes, keep.Minutes())}); err != nil {
				return err
			}
		}
		if evicted, err = evict(tx, s.ended+1-s.history); err != nil {
			return err
		}
		s.ended += 1 - len(evicted)
		return put(tx, jobsBucket, record.ID, record)
	})
	return evicted, err
}

func evict(tx *bolt.Tx, count int) (evicted []string, err error) {
	jobs := tx.Bucket([]byte(jobsBucket))
	cursor := jobs.Cursor()
	for id, _ := cursor.First(); id != nil && len(evicted) < count; id, _ = cursor.Next() {
		record, err := get[Record](tx, jobsBucket, string(id))
		if err != nil {
			return nil, err
		}
		if !record.Ended() {
			continue
		}
		evicted = append(evicted, record.ID)
		if holder, _ := get[string](tx, keysBucket, record.IdempotencyKey); holder == record.ID {
			if err := tx.Bucket([]byte(keysBucket)).Delete([]byte(record.IdempotencyKey)); err != nil {
				return nil, err
			}
		}
	}
	for _, id := range evicted {
		err = errors.Join(err, jobs.Delete([]byte(id)))
	}
	return evicted, err
}

func (s *state) job(id string) (record Record, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		record, err = get[Record](tx, jobsBucket, id)
		return err
	})
	return record, err
}

func (s *state) jobWithKey(key string) (id string, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		id, err = get[string](tx, keysBucket, key)
		return err
	})
	return id, err
}

// before visits the jobs older than id ("" for all), newest first, until visit returns false.
func (s *state) before(id string, visit func(Record) bool) error {
	return s.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket([]byte(jobsBucket)).Cursor()
		key, _ := cursor.Last()
		if id != "" && string(key) >= id {
			cursor.Seek([]byte(id))
			key, _ = cursor.Prev()
		}
		for ; key != nil; key, _ = cursor.Prev() {
			if record, err := get[Record](tx, jobsBucket, string(key)); err != nil || !visit(record) {
				return err
			}
		}
		return nil
	})
}

func (s *state) tables() (map[string]served, error) {
	tables := map[string]served{}
	return tables, s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(tablesBucket)).ForEach(func(table, _ []byte) (err error) {
			tables[string(table)], err = get[served](tx, tablesBucket, string(table))
			return err
		})
	})
}

// forget drops a table, unless it has had a job since seen was read.
func (s *state) forget(table string, seen served) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		if now, err := get[served](tx, tablesBucket, table); err != nil || !now.Last.Equal(seen.Last) {
			return err
		}
		return tx.Bucket([]byte(tablesBucket)).Delete([]byte(table))
	})
}
