package load

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// unionPrefix starts the subdirectories that Hive makes for the branches of a UNION. Their names mean nothing.
const unionPrefix = "HIVE_UNION_SUBDIR_"

var (
	// sparkBucketPattern matches the names in which Spark writes a bucket's number.
	sparkBucketPattern = regexp.MustCompile(`_\d{5}\.c\d{3}`)
	// datedPattern matches a path with a directory such as 2027, 2027-01-02 or 2027010203.
	datedPattern = regexp.MustCompile(`(^|/)(19|20)\d\d([-_.T ]\d\d?|\d\d){0,5}/`)
	// numberedPattern matches a path such as 01/02/, which goes on from a partition such as day=2027.
	numberedPattern = regexp.MustCompile(`^(\d\d/)+$`)
)

// subdirectoriesOf returns the directories of a partition that hold the visible ones of some files.
// The partition's own is "", and stands for those of a UNION too.
func subdirectoriesOf[F any](files []F, fileOf func(F) plan.File) map[string]bool {
	dirs := map[string]bool{}
	for _, each := range files {
		file := fileOf(each)
		if file.IsVisible() {
			dir, _ := path.Split(string(file.Name))
			dir, _, _ = strings.Cut(dir, unionPrefix)
			dirs[dir] = true
		}
	}
	return dirs
}

func stagedDirs(part *plan.Partition) map[string]bool {
	return subdirectoriesOf(part.New, func(file plan.Incoming) plan.File { return file.File })
}

func existingDirs(files []plan.File) map[string]bool {
	return subdirectoriesOf(files, func(file plan.File) plan.File { return file })
}

// checkSlashes refuses a partition with a subdirectory that the catalog knows
// as a partition of its own, because its value has a "/" that was not escaped.
func (l *planner) checkSlashes(ctx context.Context, p *plan.Plan) error {
	table := l.env.Table
	if table == nil || len(table.Definition.Columns) == 0 {
		return nil
	}
	suspects := map[string]store.Location{}
	suspect := func(part *plan.Partition, top store.Location, dirs map[string]bool) {
		for dir := range dirs {
			for ; dir != ""; dir, _ = path.Split(strings.TrimSuffix(dir, "/")) {
				suspects[part.Name()+partition.Escape("/"+strings.TrimSuffix(dir, "/"))] = top.Join(dir)
			}
		}
	}
	for _, part := range p.Partitions {
		suspect(part, p.DirOf(part), existingDirs(part.Old))
		suspect(part, p.DirOf(part), existingDirs(part.Kept))
		suspect(part, p.SourceOf(part), stagedDirs(part))
	}
	var nested offenders
	err := table.Read(ctx, slices.Sorted(maps.Keys(suspects)), func(found []catalog.Partition) error {
		for _, stored := range found {
			nested.add("%s reads as a subdirectory, but the catalog has it as another partition, %s",
				suspects[stored.Name], stored.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return nested.refusal("rename the directory so that each / in its value is %2F")
}

// checkWhole refuses an overwrite that looks meant for some directories of a table or partition, but would take others.
func (l *planner) checkWhole(p *plan.Plan) error {
	if l.env.Request.Whole {
		return nil
	}
	var lacking offenders
	for _, part := range p.Partitions {
		if len(part.New) == 0 {
			continue // It is emptied on purpose.
		}
		staged := stagedDirs(part)
		mayBeValues := part.Dir != "" && !staged[""]
		for _, dir := range slices.Sorted(maps.Keys(existingDirs(part.Old))) {
			if dir != "" && !staged[dir] && (mayBeValues || datedPattern.MatchString(dir)) {
				lacking.add("the overwrite would also remove %s, which staging lacks", p.DirOf(part).Join(dir))
			}
		}
	}
	return lacking.refusal("only column=value directories are partitions, " +
		"so name the directory to replace on both sides, or pass --whole to replace them all")
}

// collisionUnit cuts a name around the part that is renamed if it is taken. Hive renames a
// top-level file or directory. A dated directory is merged instead, since its name is data.
func collisionUnit(name string) (parent, unit string) {
	if dir, file := path.Split(name); datedPattern.MatchString(dir) || numberedPattern.MatchString(dir) {
		return dir, file
	}
	top, _, _ := strings.Cut(name, "/")
	return "", top
}

// renameCollisions gives each file or directory whose name is taken the lowest
// free _copy_N, one after another, as Hive does.
func renameCollisions(part *plan.Partition, dir store.Location, bucketed bool) error {
	if len(part.Kept) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, file := range part.Kept {
		for name := strings.TrimSuffix(string(file.Name), "/"); name != "" && !taken[name]; {
			taken[name] = true
			name = name[:max(strings.LastIndexByte(name, '/'), 0)]
		}
	}
	given := map[string]string{}
	for i, file := range part.New {
		parent, unit := collisionUnit(string(file.Name))
		wanted := parent + unit
		if given[wanted] == "" {
			given[wanted] = wanted
			for n := 1; taken[given[wanted]]; n++ {
				given[wanted] = parent + partition.CopyName(unit, n)
			}
			taken[given[wanted]] = true
		}
		if given[wanted] == wanted {
			continue
		}
		if bucketed || sparkBucketPattern.MatchString(unit) {
			return badStaging(fmt.Errorf("%s exists, and its name carries a bucket number, "+
				"so the new file cannot be renamed; write it under another name", dir.Join(wanted)))
		}
		part.New[i].ArriveAs(format.Bytes(given[wanted])+file.Name[len(wanted):], "")
	}
	return nil
}
