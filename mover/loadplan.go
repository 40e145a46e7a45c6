package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// sparkBucketPattern matches the names in which Spark writes a bucket's number.
var sparkBucketPattern = regexp.MustCompile(`_\d{5}\.c\d{3}`)

// planPartitions is step 3 of the protocol: it lists just the partitions that the load changes.
func (l *load) planPartitions(ctx context.Context, plan *journal.Plan, sample tableSample) error {
	speller := &speller{load: l, tableLevels: sample.path.Segments()}
	return l.eachDirectory(ctx, len(plan.Partitions), func(ctx context.Context, i int) error {
		part := plan.Partitions[i]
		if l.registered == nil || part.Registration == journal.Add {
			path, err := speller.resolve(ctx, partition.Path(part.Dir))
			if err != nil {
				return err
			}
			part.Dir = format.Bytes(path)
		}
		visible, hidden, err := l.listPartition(ctx, plan, part)
		if err != nil {
			return err
		}
		defer part.Compact()
		if l.job.Overwrite {
			part.Old = withChecksums(visible, hidden, part.New)
			return nil
		}
		part.Kept = visible
		return renameCollisions(part, plan.DirOf(part), l.registered != nil && l.registered.Table.IsBucketed())
	})
}

// findRegistered points each partition that the catalog knows at its location there.
func (l *load) findRegistered(ctx context.Context, plan *journal.Plan) error {
	if l.registered == nil {
		return nil
	}
	if plan.Catalog = l.registered.named; len(l.registered.Table.Columns) == 0 {
		return nil
	}
	found, err := l.locations(ctx, l.registered, namesOf(plan.Partitions))
	if err != nil {
		return err
	}
	keys := make([]string, len(plan.Partitions))
	for i, part := range plan.Partitions {
		at, known := found[nameOf(part)]
		switch spelled, rest := partition.Split(at.Rel(l.dir)); {
		case !known:
			part.Registration = journal.Add
		case l.dir.Contains(at) && rest == "" && spelled.Name() == nameOf(part):
			part.Dir = format.Bytes(spelled)
		case at.Contains(l.dir) || at.Overlaps(plan.Trash) || at.Overlaps(l.staging):
			return fmt.Errorf("the catalog has %s at %s, which holds the table, or overlaps its trash or the staging directory", nameOf(part), at)
		default:
			part.At = &at
		}
		keys[i] = plan.DirOf(part).Key
	}
	// The trash keeps files by key, so not even two buckets may share one.
	slices.Sort(keys)
	for i := 1; i < len(keys); i++ {
		if strings.HasPrefix(keys[i], keys[i-1]) {
			return fmt.Errorf("two of the partitions share the directory %s in the catalog; load them one at a time", keys[i-1])
		}
	}
	return nil
}

// listPartition returns the files that readers see, and Hadoop's checksum files.
func (l *load) listPartition(ctx context.Context, plan *journal.Plan, part *journal.Partition) (visible, checksums []journal.File, err error) {
	dir := plan.DirOf(part)
	for page, err := range l.files.Walk(ctx, store.Query{Prefix: dir}) {
		if err != nil {
			return nil, nil, err
		}
		for _, object := range page {
			name := object.Rel(dir)
			switch hidden := partition.HiddenPart(name); {
			case name == "" || l.staging.Contains(object.Location):
			case tableKindOf(name) != "":
				return nil, nil, notPlain(dir, name, tableKindOf(name))
			case hidden == "":
				if err := l.checkExisting(ctx, plan, part, object); err != nil {
					return nil, nil, err
				}
				visible = append(visible, journal.FileOf(object, dir))
			case object.IsTemporary() && !l.job.DryRun:
				_ = l.files.Delete(ctx, object) // Left by a killed process, and harmless if it stays.
			case hidden == name && strings.HasSuffix(name, ".crc"):
				checksums = append(checksums, journal.FileOf(object, dir))
			}
		}
	}
	return visible, checksums, nil
}

func (l *load) checkExisting(ctx context.Context, plan *journal.Plan, part *journal.Partition, object store.Object) error {
	name := object.Rel(plan.DirOf(part))
	if partition.HasLevel(name) && !partition.IsMarker(object) {
		return l.misfit(object.Rel(l.dir), partition.Path(part.Dir))
	}
	if object.Unreadable != nil && l.job.Overwrite && !plan.Purge {
		return fmt.Errorf("%s cannot go to the trash: %w", object.Location, object.Unreadable)
	}
	file, shared := journal.Find(part.New, format.Bytes(name))
	staged := file.In(plan.SourceOf(part))
	if !shared || l.job.DryRun || file.Size != object.Size || file.ETag != object.ETag && staged.IsS3() == object.IsS3() && staged.IsLocal() == object.IsLocal() {
		return nil
	}
	staged.Modified = time.UnixMilli(file.Modified)
	if same, err := l.files.SameObject(ctx, staged, object); same || err != nil {
		return fmt.Errorf("%s and %s: %w", staged.Location, object.Location, cmp.Or(err, errSameFile))
	}
	return nil
}

// withChecksums adds to old the checksum files that would outlive their data, or
// make Hadoop reject a new file of the same name.
func withChecksums(old, checksums []journal.File, incoming []journal.Incoming) []journal.File {
	if len(checksums) == 0 {
		return old
	}
	stale := map[string]bool{}
	for _, file := range old {
		stale[partition.ChecksumName(string(file.Name))] = true
	}
	for _, file := range incoming {
		stale[partition.ChecksumName(string(file.Name))] = true
	}
	old = append(old, slices.DeleteFunc(checksums, func(file journal.File) bool { return !stale[string(file.Name)] })...)
	slices.SortFunc(old, func(a, b journal.File) int { return cmp.Compare(a.Name, b.Name) })
	return old
}

// renameCollisions gives each top-level file or directory whose name is taken
// the lowest free _copy_N, one after another, as Hive does.
func renameCollisions(part *journal.Partition, dir store.Location, bucketed bool) error {
	if len(part.Kept) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, file := range part.Kept {
		top, _, _ := strings.Cut(string(file.Name), "/")
		taken[top] = true
	}
	given := map[string]string{}
	for i, file := range part.New {
		top, _, _ := strings.Cut(string(file.Name), "/")
		if given[top] == "" {
			given[top] = top
			for n := 1; taken[given[top]]; n++ {
				given[top] = partition.CopyName(top, n)
			}
			taken[given[top]] = true
		}
		if given[top] == top {
			continue
		}
		if bucketed || sparkBucketPattern.MatchString(top) {
			return fmt.Errorf("%s exists, and its name carries a bucket number, so the new file cannot be renamed; write it under another name", dir.Join(top))
		}
		part.New[i].ArriveAs(format.Bytes(given[top])+file.Name[len(top):], "")
	}
	return nil
}

// speller finds how the table already spells a partition, level by level. It
// asks the store only about levels that have more than one likely spelling.
type speller struct {
	*load
	// tableLevels are those of one of the table's partitions; none if it is empty.
	tableLevels []string
	answers     transfer.Memo[string, string]
}

func (s *speller) resolve(ctx context.Context, path partition.Path) (partition.Path, error) {
	if len(s.tableLevels) == 0 {
		return path, nil
	}
	resolved := ""
	for i, segment := range path.Segments() {
		column, _, _ := strings.Cut(s.tableLevels[i], "=")
		if spellings := partition.Spellings(segment, column); len(spellings) > 1 {
			parent := s.dir.Join(resolved)
			var err error
			if segment, err = s.answers.Get(resolved+segment, func() (string, error) { return s.existing(ctx, parent, spellings) }); err != nil {
				return "", err
			}
		}
		resolved += segment + "/"
	}
	return partition.Path(resolved), nil
}

// existing returns the spelling that parent has a directory for, or else the first.
func (s *speller) existing(ctx context.Context, parent store.Location, spellings []string) (string, error) {
	firsts := make([]*store.Object, len(spellings))
	probes := make([]func() error, len(spellings))
	for i, spelling := range spellings {
		probes[i] = func() error {
			page, err := s.files.Page(ctx, store.Query{Prefix: parent.Join(spelling + "/"), Limit: 1})
			if len(page.Objects) > 0 {
				firsts[i] = &page.Objects[0]
			}
			if i > 0 && errors.Is(err, store.ErrBadKey) {
				return nil
			}
			return err
		}
	}
	if err := together(probes...); err != nil {
		return "", err
	}
	chosen := max(slices.IndexFunc(firsts, func(first *store.Object) bool { return first != nil }), 0)
	for i, first := range firsts {
		// A file system that folds case shows one directory under both names.
		if first != nil && i != chosen && (!parent.IsLocal() || first.ETag != firsts[chosen].ETag) {
			return "", fmt.Errorf("%s has two directories for one partition, %s and %s; merge them with s3mover mv", parent, spellings[chosen], spellings[i])
		}
	}
	return spellings[chosen], nil
}
