package load

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// maxOffenders is how many a refusal names.
const maxOffenders = 5

// offenders gathers what is wrong with a staging directory, so that one refusal
// shows the pattern. It is safe for concurrent use.
type offenders struct {
	mu    sync.Mutex
	found []string
}

func (o *offenders) add(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.found) <= maxOffenders {
		o.found = append(o.found, fmt.Sprintf(format, args...))
	}
}

// enough reports whether looking further would add nothing to the refusal.
func (o *offenders) enough() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.found) > maxOffenders
}

// refusal returns nil if there are none. Nothing may be added any more.
func (o *offenders) refusal(fix string) error {
	if len(o.found) == 0 {
		return nil
	}
	slices.Sort(o.found)
	if o.enough() {
		o.found[maxOffenders] = "there are more"
	}
	return badStaging(fmt.Errorf("%s; %s", strings.Join(o.found, "; "), fix))
}
