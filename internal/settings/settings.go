package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The origins of what a command line sets.
const (
	fromSet  = "--set"
	fromFlag = "flag"
)

const (
	bucketPrefix  = "fs.s3a.bucket."
	defaultOrigin = "default"
	hiddenValue   = "(hidden)"
)

// Sources are the places that settings come from, weakest first.
type Sources struct {
	// Files are Hadoop *-site.xml or key=value files; later ones win.
	Files []string
	// Environ holds NAME=value pairs, as from os.Environ.
	Environ []string
	// Set and Flags map keys to values.
	Set, Flags map[string]string
}

// Settings is a checked set of values that remembers where each came from.
type Settings struct {
	Values
	given map[name]given
}

// name is a key in its main spelling, for one bucket or ("") all.
type name struct{ key, bucket string }

func (n name) String() string {
	if n.bucket == "" {
		return n.key
	}
	return bucketPrefix + n.bucket + strings.TrimPrefix(n.key, "fs.s3a")
}

type given struct{ value, origin string }

// Entry is one effective setting, fit to be shown.
type Entry struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
	Scope  Scope  `json:"scope"`
}

// Load resolves and checks every setting.
func Load(sources Sources) (*Settings, error) {
	s := &Settings{given: map[name]given{}}
	environment := map[string]string{}
	for _, pair := range sources.Environ {
		variable, value, _ := strings.Cut(pair, "=")
		environment[variable] = value
	}
	if err := s.addFiles(sources.Files, environment); err != nil {
		return nil, err
	}
	for _, definition := range Table() {
		for _, key := range slices.Backward(definition.spellings()) {
			if variable := variableOf(key); environment[variable] != "" {
				s.addAmbient(name{key: definition.Key}, given{environment[variable], "environment " + variable})
			}
		}
	}
	if err := s.addAll(sources.Set, fromSet, ""); err != nil {
		return nil, err
	}
	if err := s.addAll(sources.Flags, fromFlag, ""); err != nil {
		return nil, err
	}
	return s, s.resolve()
}

// ForJob returns the settings with one job's own on top. Those must have Job scope.
func (s *Settings) ForJob(overrides map[string]string) (*Settings, error) {
	if len(overrides) == 0 {
		return s, nil
	}
	job := &Settings{given: maps.Clone(s.given)}
	if err := job.addAll(overrides, "the job", Job); err != nil {
		return nil, err
	}
	return job, job.resolve()
}

// ForBucket returns the S3 settings with the bucket's overrides.
func (s *Settings) ForBucket(bucket string) S3 {
	values, _ := s.parse(bucket) // Load has parsed every bucket's.
	return values.S3
}

// IsSet reports whether the user gave key a value.
func (s *Settings) IsSet(key string) bool { return s.given[name{key: key}].value != "" }

// OnCommandLine reports whether key has its value from a flag or --set.
func (s *Settings) OnCommandLine(key string) bool {
	origin := s.given[name{key: key}].origin
	return origin == fromSet || origin == fromFlag
}

// Entries lists the effective settings, with secrets hidden.
func (s *Settings) Entries() []Entry {
	var entries []Entry
	for _, bucket := range s.buckets() {
		for _, definition := range Table() {
			n := name{definition.Key, bucket}
			if g, ok := s.given[n]; ok || bucket == "" {
				value := definition.show(cmp.Or(g.value, definition.Default))
				entries = append(entries, Entry{n.String(), value, cmp.Or(g.origin, defaultOrigin), definition.Scope})
			}
		}
	}
	return entries
}

// variableOf returns the environment variable for key.
func variableOf(key string) string {
	key = strings.TrimPrefix(key, "s3mover.")
	return "S3MOVER_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

func (s *Settings) addAll(pairs map[string]string, origin string, only Scope) error {
	keys := newIndex()
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		n, scope, known := keys.lookup(key)
		if !known {
			return keys.unknown(key)
		}
		if only != "" && scope != only {
			return fmt.Errorf("%s is fixed when the process starts, and a job cannot set it", key)
		}
		s.given[n] = given{strings.TrimSpace(pairs[key]), origin}
	}
	return nil
}

// addAmbient adds a value that the user may never have looked at. Such a value
// cannot turn the trash off.
func (s *Settings) addAmbient(n name, g given) {
	g.value = strings.TrimSpace(g.value)
	if n.key == KeyTrashInterval {
		trial := Settings{given: map[name]given{n: g}}
		if trial.resolve() == nil && trial.TrashInterval == 0 {
			g = given{origin: fmt.Sprintf("%s (the 0 in %s does not turn the trash off)", defaultOrigin, g.origin)}
		}
	}
	s.given[n] = g
}

// resolve checks the values of every bucket, and keeps those for no bucket in particular, which come last.
func (s *Settings) resolve() (err error) {
	for _, bucket := range slices.Backward(s.buckets()) {
		if s.Values, err = s.parse(bucket); err != nil {
			return err
		}
	}
	return nil
}

// buckets returns "" and then every bucket with settings of its own.
func (s *Settings) buckets() []string {
	buckets := []string{""}
	for n := range s.given {
		buckets = append(buckets, n.bucket)
	}
	slices.Sort(buckets)
	return slices.Compact(buckets)
}

func (s *Settings) parse(bucket string) (Values, error) {
	var values Values
	for _, definition := range table(&values) {
		n := name{definition.Key, bucket}
		if _, own := s.given[n]; !own {
			n.bucket = ""
		}
		g := s.given[n]
		if err := definition.parse(cmp.Or(g.value, definition.Default)); err != nil {
			return Values{}, fmt.Errorf("%s=%s (from %s): %w", n, definition.show(g.value), g.origin, err)
		}
	}
	if values.S3.Algorithm == "SSE-C" && values.S3.EncryptionKey == "" {
		return Values{}, errors.New("SSE-C needs fs.s3a.encryption.key")
	}
	return values, nil
}

func (d Definition) spellings() []string { return append([]string{d.Key}, d.Aliases...) }

func (d Definition) show(value string) string {
	if d.Secret && value != "" || (d.Key == KeyEndpoint || d.Key == KeyCatalog) && strings.Contains(value, "@") {
		return hiddenValue
	}
	return value
}
