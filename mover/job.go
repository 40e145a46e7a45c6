package mover

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Kind is what a Job does.
type Kind string

// The kinds of job, with the locations that each takes.
const (
	// Move moves Source, a directory's contents or one object, to Destination.
	Move Kind = "mv"
	// Load publishes the staging directory Source into the table Destination.
	Load Kind = "load"
	// Remove moves Source to the trash.
	Remove Kind = "rm"
	// List reports what is in Source.
	List Kind = "ls"
	// Undo reverts a load of the table Destination.
	Undo Kind = "undo"
	// Recover finishes, reverts or abandons the dead jobs of the table Destination.
	Recover Kind = "recover"
	// TrashList reports the trash entries of Destination.
	TrashList Kind = "trash-list"
	// Restore brings Destination back from the trash.
	Restore Kind = "restore"
	// Expunge deletes the expired trash entries of Destination.
	Expunge Kind = "expunge"
	// Repair makes the catalog's partitions of Table match its directories.
	Repair Kind = "repair"
	// Stat measures the table Destination.
	Stat Kind = "stat"
	// Scratch names a fresh staging directory for the table Destination.
	Scratch Kind = "scratch"
)

// Kinds lists every Kind.
func Kinds() []Kind {
	return []Kind{Move, Load, Remove, List, Undo, Recover, TrashList, Restore, Expunge, Repair, Stat, Scratch}
}

// IfExists is what a Move does when the destination has other content.
type IfExists string

const (
	// Fail leaves both objects, moves the rest, and fails the job. It is the default.
	Fail IfExists = "fail"
	// Skip leaves both objects.
	Skip IfExists = "skip"
	// Rename moves the source to a _copy_N name.
	Rename IfExists = "rename"
	// Replace moves the old object to the trash.
	Replace IfExists = "replace"
)

// DefaultWait is how long a job waits for another's lease unless told otherwise.
const DefaultWait = 10 * time.Minute

// Job is one command. An option that its Kind does not take is refused.
type Job struct {
	Kind        Kind   `json:"kind"`
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
	// Table, as "db.table", takes Destination from the Mover's catalog, which a Load then keeps up to date.
	Table string `json:"table,omitempty"`

	// Overwrite makes a Load replace the partitions that Source holds.
	Overwrite bool `json:"overwrite,omitempty"`
	// Partition gives a Load's static leading columns, as "a=1/b=2".
	Partition string `json:"partition,omitempty"`
	// RequireSuccess makes a Load insist on a _SUCCESS file.
	RequireSuccess bool `json:"require_success,omitempty"`

	IfExists IfExists `json:"if_exists,omitempty"`
	// Include and Exclude are globs on the path below a Move's Source. One
	// without a "/" matches a name at any depth.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`

	// Purge deletes what would have gone to the trash.
	Purge bool `json:"purge,omitempty"`
	// AllowEmpty makes an empty Source a success.
	AllowEmpty bool `json:"allow_empty,omitempty"`
	// Force lets a Remove take a whole bucket.
	Force bool `json:"force,omitempty"`
	// Recursive makes a List descend.
	Recursive bool `json:"recursive,omitempty"`

	// Target is the job that an Undo or Restore reverses; empty for the latest.
	Target string `json:"target,omitempty"`
	// Rollback makes a Recover revert; Abandon makes it give up.
	Rollback bool `json:"rollback,omitempty"`
	Abandon  bool `json:"abandon,omitempty"`

	// Add makes a Repair register partitions, which is the default; Drop makes it drop them.
	Add  bool `json:"add,omitempty"`
	Drop bool `json:"drop,omitempty"`
	// Update makes a Stat write its figures to the catalog.
	Update bool `json:"update,omitempty"`

	// ID names a Load or Remove, so that repeating a finished one returns its result.
	ID string `json:"id,omitempty"`
	// Wait is how long to wait for other jobs, as "90s"; empty for DefaultWait.
	Wait string `json:"wait,omitempty"`
	// DryRun reports the plan and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Settings override those of job scope.
	Settings map[string]string `json:"settings,omitempty"`

	// Ticket is for a service that keeps jobs of its own: a name that it gives to no
	// other job. Resumed says that a run with this ticket may have died, or finished unseen.
	Ticket  string `json:"-"`
	Resumed bool   `json:"-"`
	// Routine marks a service's scheduled Recover, which looks for no table below
	// its location, and does not mind if that is gone.
	Routine bool `json:"-"`
	// Retention makes an Expunge keep at least this long the entries that record no expiry.
	Retention time.Duration `json:"-"`
}

var idPattern = regexp.MustCompile(`^\w[\w.:+@-]{0,127}$`)

// fields lists, by JSON name, the locations that a kind needs and the options that it takes.
func (k Kind) fields() (needs, takes []string) {
	source, destination, both := []string{"source"}, []string{"destination"}, []string{"source", "destination"}
	writes := func(options ...string) []string { return append(options, "wait", "dry_run") }
	switch k {
	case Move:
		return both, writes("if_exists", "include", "exclude", "purge", "allow_empty")
	case Load:
		return both, writes("table", "overwrite", "partition", "require_success", "purge", "allow_empty", "id")
	case Remove:
		return source, writes("purge", "force", "allow_empty", "id")
	case List:
		return source, []string{"recursive", "allow_empty"}
	case Undo:
		return destination, writes("table", "target")
	case Restore:
		return destination, writes("target")
	case Repair:
		return []string{"table"}, writes("add", "drop")
	case Stat:
		return destination, writes("table", "update", "allow_empty")
	case Scratch:
		return destination, []string{"table"}
	case Recover:
		return destination, writes("rollback", "abandon")
	case TrashList:
		return destination, nil
	case Expunge:
		return destination, writes()
	}
	return nil, nil
}

func (j Job) check() error {
	if err := j.checkFields(); err != nil {
		return err
	}
	for _, pattern := range slices.Concat(j.Include, j.Exclude) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	switch {
	case !slices.Contains([]IfExists{"", Fail, Skip, Rename, Replace}, j.IfExists):
		return fmt.Errorf("--if-exists takes fail, skip, rename or replace, not %q", j.IfExists)
	case j.ID != "" && !idPattern.MatchString(j.ID):
		return fmt.Errorf("the id %q must be 1 to 128 letters, digits or . _ : + @ -, and start with a letter or digit", j.ID)
	case j.Update && j.Table == "":
		return errors.New("--update writes to a catalog, so it needs --table")
	case j.Rollback && j.Abandon:
		return errors.New("choose one of --rollback and --abandon")
	}
	return nil
}

func (j Job) checkFields() error {
	needs, takes := j.Kind.fields()
	if needs == nil {
		return fmt.Errorf("unknown kind of job %q", j.Kind)
	}
	var given map[string]any
	encoded, err := json.Marshal(j)
	if err == nil {
		err = json.Unmarshal(encoded, &given)
	}
	if err != nil {
		return err
	}
	for _, field := range needs {
		if given[field] == nil && (field != "destination" || j.Table == "") {
			return fmt.Errorf("%s needs a %s, and it is empty", j.Kind, field)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(given)) {
		if field != "kind" && field != "settings" && !slices.Contains(needs, field) && !slices.Contains(takes, field) {
			return fmt.Errorf("%s does not take %s", j.Kind, field)
		}
	}
	return nil
}

func (j Job) patience() (time.Duration, error) {
	if j.Wait == "" {
		return DefaultWait, nil
	}
	wait, err := time.ParseDuration(j.Wait)
	if err != nil || wait < 0 {
		return 0, fmt.Errorf("--wait takes a duration such as 90s or 10m, not %q", j.Wait)
	}
	return wait, nil
}
