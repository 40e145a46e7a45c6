package load

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/layout"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// sparkBucketPattern matches the names in which Spark writes a bucket's number.
var sparkBucketPattern = regexp.MustCompile(`_\d{5}\.c\d{3}`)

// findRegistered points each partition that the catalog knows at its location there.
func (l *planner) findRegistered(ctx context.Context, p *plan.Plan) error {
	table := l.env.Table
	if table == nil {
		return nil
	}
	p.Catalog = table.Reference
	if len(table.Definition.Columns) == 0 {
		return nil
	}
	found, err := table.Locations(ctx, plan.Names(p.Partitions))
	if err != nil {
		return err
	}
	keys := make([]string, len(p.Partitions))
	for i, part := range p.Partitions {
		at, known := found[part.Name()]
		switch spelled, rest := partition.Split(at.Rel(l.table)); {
		case !known:
			part.Registration = plan.Add
		case l.table.Contains(at) && rest == "" && spelled.Name() == part.Name():
			part.Dir = format.Bytes(spelled)
		case at.Contains(l.table) || at.Overlaps(p.Trash) || at.Overlaps(l.staging):
			return fmt.Errorf("the catalog has %s at %s, which holds the table, "+
				"or overlaps its trash or the staging directory", part.Name(), at)
		default:
			part.At = &at
		}
		keys[i] = p.DirOf(part).Key
	}
	// The trash keeps files by key, so not even two buckets may share one.
	slices.Sort(keys)
	for i := 1; i < len(keys); i++ {
		if strings.HasPrefix(keys[i], keys[i-1]) {
			return fmt.Errorf("two of the partitions share the directory %s in the catalog; "+
				"load them one at a time", keys[i-1])
		}
	}
	return nil
}

// listPartitions lists just the partitions that the load changes, and decides the fate of their files.
func (l *planner) listPartitions(ctx context.Context, p *plan.Plan, sample tableSample) error {
	speller := &speller{files: l.env.Files, table: l.table, tableLevels: sample.path.Segments()}
	bucketed := l.env.Table != nil && l.env.Table.Definition.IsBucketed()
	var notFiles transfer.Memo[store.Location, struct{}]
	return l.env.EachDirectory(ctx, len(p.Partitions), func(ctx context.Context, i int) error {
		part := p.Partitions[i]
		if l.env.Table == nil || part.Registration == plan.Add {
			path, err := speller.resolve(ctx, partition.Path(part.Dir))
			if err != nil {
				return err
			}
			part.Dir = format.Bytes(path)
		}
		found, err := l.listPartition(ctx, p, part)
		if err != nil {
			return err
		}
		if len(found.visible) == 0 {
			if err := l.checkNotHidden(ctx, p.DirOf(part), &notFiles); err != nil {
				return err
			}
		}
		defer part.Compact()
		part.Temporaries = found.temporaries
		if p.Overwrite {
			part.Old = withChecksums(found.visible, found.checksums, part.New)
			return nil
		}
		part.Kept = found.visible
		return renameCollisions(part, p.DirOf(part), bucketed)
	})
}

// contents is what a partition's directory holds.
type contents struct {
	// visible are the files that readers see, and checksums Hadoop's for them.
	visible, checksums []plan.File
	temporaries        []store.Object
}

func (l *planner) listPartition(ctx context.Context, p *plan.Plan, part *plan.Partition) (found contents, _ error) {
	dir := p.DirOf(part)
	var nested []store.Location
	for page, err := range l.env.Files.Walk(ctx, store.Query{Prefix: dir}) {
		if err != nil {
			return found, err
		}
		for _, object := range page {
			name := object.Rel(dir)
			if name == "" || l.staging.Contains(object.Location) {
				continue
			}
			if err := layout.CheckPlain(dir, name); err != nil {
				return found, err
			}
			table, isControl := lease.TableOfControl(object.Location)
			switch hidden := partition.HiddenPart(name); {
			case hidden == "":
				if err := l.checkExisting(ctx, p, part, object); err != nil {
					return found, err
				}
				found.visible = append(found.visible, plan.FileOf(object, dir))
			case isControl && table != l.table && strings.HasSuffix(hidden, lease.DirName):
				nested = append(nested, table)
			case hidden == name && object.IsTemporary():
				found.temporaries = append(found.temporaries, object)
			case hidden == name && strings.HasSuffix(name, ".crc"):
				found.checksums = append(found.checksums, plan.FileOf(object, dir))
			}
		}
	}
	return found, l.session.CheckBelow(ctx, nested)
}

// checkNotHidden refuses a partition that may only look empty, and whose new files no reader would find.
func (l *planner) checkNotHidden(
	ctx context.Context, dir store.Location, checked *transfer.Memo[store.Location, struct{}],
) error {
	if !l.env.Files.Traits(dir).HidesKeys {
		return nil
	}
	for ; dir != l.table && dir.Key != ""; dir = dir.Parent() {
		_, err := checked.Get(dir, func() (struct{}, error) { return struct{}{}, l.env.Files.CheckNotFile(ctx, dir) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *planner) checkExisting(ctx context.Context, p *plan.Plan, part *plan.Partition, object store.Object) error {
	name := object.Rel(p.DirOf(part))
	if partition.HasLevel(name) && !partition.IsMarker(object) {
		return l.misfit(object.Rel(l.table), partition.Path(part.Dir))
	}
	if object.Unreadable != nil && p.Overwrite && !p.Purge {
		return fmt.Errorf("%s cannot go to the trash: %w", object.Location, object.Unreadable)
	}
	file, shared := plan.Find(part.New, format.Bytes(name))
	if !shared || file.Size != object.Size {
		return nil
	}
	staged := file.In(p.SourceOf(part))
	if file.ETag != object.ETag && l.env.Files.Alike(staged.Location, object.Location) {
		return nil
	}
	staged.Modified = time.UnixMilli(file.Modified)
	same, err := l.env.Files.SameObject(ctx, staged, object)
	if same && err == nil {
		err = transfer.ErrSameFile
	}
	if err != nil {
		return fmt.Errorf("%s and %s: %w", staged.Location, object.Location, err)
	}
	return nil
}

// withChecksums adds to old the checksum files that would outlive their data, or
// make Hadoop reject a new file of the same name.
func withChecksums(old, checksums []plan.File, incoming []plan.Incoming) []plan.File {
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
	old = append(old, slices.DeleteFunc(checksums, func(file plan.File) bool { return !stale[string(file.Name)] })...)
	slices.SortFunc(old, plan.ByName)
	return old
}

// renameCollisions gives each top-level file or directory whose name is taken
// the lowest free _copy_N, one after another, as Hive does.
func renameCollisions(part *plan.Partition, dir store.Location, bucketed bool) error {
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
			return badStaging(fmt.Errorf("%s exists, and its name carries a bucket number, "+
				"so the new file cannot be renamed; write it under another name", dir.Join(top)))
		}
		part.New[i].ArriveAs(format.Bytes(given[top])+file.Name[len(top):], "")
	}
	return nil
}
