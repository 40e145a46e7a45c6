package temporal

import (
	"encoding/json"

	"github.com/s3mover/s3mover/mover"
)

// These keep a history within Temporal's limits; docs/temporal.md has the arithmetic.
const batchMessageBytes, jobMessageBytes = 8 << 10, 256 << 10

// messages are the events that are worth a place in the history: all but those of files that went well.
type messages struct {
	Events  []mover.Event `json:"events,omitempty"`
	Omitted int64         `json:"omitted,omitempty"`
	Bytes   int           `json:"bytes,omitempty"`
}

func (m *messages) add(event mover.Event, most int) {
	if event.AboutOneFile() {
		return
	}
	encoded, _ := json.Marshal(event)
	if m.Bytes+len(encoded) > most {
		m.Omitted++
		return
	}
	m.Events, m.Bytes = append(m.Events, event), m.Bytes+len(encoded)
}

func (m *messages) addAll(more messages, most int) {
	m.Omitted += more.Omitted
	for _, event := range more.Events {
		m.add(event, most)
	}
}
