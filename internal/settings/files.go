package settings

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one file, together with those that it includes. Hive's
// complete template, for comparison, has about 300 KB and 1,300 settings.
const (
	maxFileSize   = 8 << 20
	maxProperties = 20_000
	// maxIncludes also ends a cycle.
	maxIncludes = 32
)

// The limits of one value.
const (
	// maxExpansions is Hadoop's.
	maxExpansions = 20
	// maxValueSize is above the size of any session token.
	maxValueSize = 16 << 10
)

var (
	assignmentPattern = regexp.MustCompile(`^(?i:set\s+)?([\w.-]+)(?:\s*[=:]\s*|\s+)(.*?)(?:\s*;)?(?:\s+(?:#|--).*)?$`)
	variablePattern   = regexp.MustCompile(`\$\{([^${}\s]+)\}`)
	environPattern    = regexp.MustCompile(`^env[.:](\w+)(?:(:?-)(.*))?$`)
)

// property is one assignment in a file, ours or not.
type property struct {
	key string
	given
	// final blocks later assignments in files.
	final bool
	// handWritten marks a key=value file, where a key that is nearly ours is a typo.
	handWritten bool
}

func (s *Settings) addFiles(paths []string, environment map[string]string) error {
	var ordered []property
	byKey := map[string]property{}
	for _, path := range paths {
		properties, err := readFile(path)
		if err != nil {
			return err
		}
		for _, p := range properties {
			if p.value != "" && !byKey[p.key].final {
				ordered = append(ordered, p)
				byKey[p.key] = p
			}
		}
	}
	keys := newIndex()
	for _, p := range ordered {
		n, _, known := keys.lookup(p.key)
		if !known {
			if strings.HasPrefix(p.key, "s3mover.") || p.handWritten && keys.hasNear(p.key) {
				return fmt.Errorf("%s: %w", p.origin, keys.unknown(p.key))
			}
			continue
		}
		value, err := expand(p.value, byKey, environment)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", p.origin, p.key, err)
		}
		s.addAmbient(n, given{value, p.origin})
	}
	return nil
}

// fileReader collects the properties of one file and of those that it includes, within their common limits.
type fileReader struct {
	properties     []property
	size, includes int
}

func readFile(path string) ([]property, error) {
	var r fileReader
	content, err := r.read(path)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(content), "<") {
		err = r.parseSite(path, content)
	} else {
		err = r.parseAssignments(path, content)
	}
	return r.properties, err
}

func (r *fileReader) read(path string) (string, error) {
	content, err := ReadText(path)
	if err != nil {
		return "", err
	}
	r.size += len(content)
	if r.size > maxFileSize {
		return "", fmt.Errorf("a file, with those that it includes, may have at most %d MiB", maxFileSize>>20)
	}
	return content, nil
}

func (r *fileReader) add(p property) error {
	if len(r.properties) == maxProperties {
		return fmt.Errorf("a file, with those that it includes, may have at most %d settings", maxProperties)
	}
	r.properties = append(r.properties, p)
	return nil
}

// ReadText reads a small file that a person may have saved, with any byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(content) > maxFileSize {
		return "", fmt.Errorf("%s: the file may have at most %d MiB", path, maxFileSize>>20)
	}
	return string(content), nil
}

// parseAssignments reads properties files, spark-defaults.conf and pasted "set k=v;" lines.
func (r *fileReader) parseAssignments(path, content string) error {
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || strings.ContainsAny(line[:1], "#!") || strings.HasPrefix(line, "--") {
			continue
		}
		origin := fmt.Sprintf("%s:%d", path, number)
		match := assignmentPattern.FindStringSubmatch(line)
		if match == nil || strings.EqualFold(match[1], "set") || strings.Contains(strings.ToLower(match[2]), "; set ") {
			// The line may hold a secret, so it is not repeated.
			return fmt.Errorf("%s: expected one key=value, or \"set key=value;\", on the line", origin)
		}
		assigned := property{key: match[1], given: given{unquote(match[2]), origin}, handWritten: true}
		if err := r.add(assigned); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	return nil
}

func unquote(value string) string {
	last := len(value) - 1
	if last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
		return value[1:last]
	}
	return value
}

// expand resolves ${key}, ${env.NAME} and ${env.NAME:-default} as Hadoop does,
// except that an unknown variable is an error.
func expand(value string, byKey map[string]property, environment map[string]string) (string, error) {
	for range maxExpansions + 1 {
		if len(value) > maxValueSize {
			return "", fmt.Errorf("a value may have at most %d KiB", maxValueSize>>10)
		}
		match := variablePattern.FindStringSubmatch(value)
		if match == nil {
			return value, nil
		}
		replacement, known := resolveVariable(match[1], byKey, environment)
		if !known {
			return "", fmt.Errorf("%s is not defined", match[0])
		}
		value = strings.Replace(value, match[0], replacement, 1)
	}
	return "", fmt.Errorf("its variables do not resolve in %d steps", maxExpansions)
}

func resolveVariable(variable string, byKey map[string]property, environment map[string]string) (string, bool) {
	if match := environPattern.FindStringSubmatch(variable); match != nil {
		value, set := environment[match[1]]
		if match[2] != "" && !set || match[2] == ":-" && value == "" {
			return match[3], true
		}
		return value, set
	}
	// The JVM properties that site files commonly use.
	system := map[string]string{
		"user.name": environment["USER"], "user.home": environment["HOME"], "java.io.tmpdir": os.TempDir(),
	}
	value := cmp.Or(system[strings.TrimPrefix(variable, "system:")], byKey[variable].value)
	return value, value != ""
}
