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

const (
	// maxFileSize is far above Hive's complete template, which has about 300 KB.
	maxFileSize = 8 << 20
	// maxExpansions is Hadoop's limit for one value.
	maxExpansions = 20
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
				ordered, byKey[p.key] = append(ordered, p), p
			}
		}
	}
	for _, p := range ordered {
		n, _, known := lookup(p.key)
		if !known {
			if strings.HasPrefix(p.key, "s3mover.") || p.handWritten && distance(p.key, nearest(p.key)) <= typoDistance {
				return fmt.Errorf("%s: %w", p.origin, unknown(p.key))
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

func readFile(path string) ([]property, error) {
	content, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(content), "<") {
		return new(siteReader).parse(path, content)
	}
	return parseAssignments(path, content)
}

// ReadText reads a small file that a person may have saved, with any byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(content) > maxFileSize {
		return "", fmt.Errorf("%s: the file may have at most %d MiB", path, maxFileSize>>20)
	}
	return string(content), nil
}

// parseAssignments reads properties files, spark-defaults.conf and pasted "set k=v;" lines.
func parseAssignments(path, content string) ([]property, error) {
	var properties []property
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.ContainsAny(line[:1], "#!") || strings.HasPrefix(line, "--") {
			continue
		}
		origin := fmt.Sprintf("%s:%d", path, i+1)
		match := assignmentPattern.FindStringSubmatch(line)
		if match == nil || strings.EqualFold(match[1], "set") || strings.Contains(strings.ToLower(match[2]), "; set ") {
			// The line may hold a secret, so it is not repeated.
			return nil, fmt.Errorf("%s: expected one key=value, or \"set key=value;\", on the line", origin)
		}
		value := match[2]
		if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1:last]
		}
		properties = append(properties, property{key: match[1], given: given{value, origin}, handWritten: true})
	}
	return properties, nil
}

// expand resolves ${key}, ${env.NAME} and ${env.NAME:-default} as Hadoop does,
// except that an unknown variable is an error.
func expand(value string, byKey map[string]property, environment map[string]string) (string, error) {
	for range maxExpansions + 1 {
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
	system := map[string]string{"user.name": environment["USER"], "user.home": environment["HOME"], "java.io.tmpdir": os.TempDir()}
	value := cmp.Or(system[strings.TrimPrefix(variable, "system:")], byKey[variable].value)
	return value, value != ""
}
