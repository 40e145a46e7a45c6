package metrics

import (
	"bytes"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/s3mover/s3mover/mover"
)

// Textfile is the metrics of a run that ends before any scrape, for the node exporter's textfile collector.
type Textfile struct {
	*Metrics
	path     string
	registry *prometheus.Registry
}

// NewTextfile starts from the times of last success in the file, so that a run that fails does not erase them.
func NewTextfile(path string) *Textfile {
	registry := prometheus.NewRegistry()
	t := &Textfile{Metrics: New(registry), path: path, registry: registry}
	// A file that is missing or unreadable has no history to keep.
	previous, _ := os.ReadFile(path)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(bytes.NewReader(previous))
	for _, series := range families[prefix+lastSuccessName].GetMetric() {
		for _, label := range series.GetLabel() {
			t.SetLastSuccess(mover.Kind(label.GetValue()), series.GetGauge().GetValue())
		}
	}
	return t
}

// Write replaces the file in one step.
func (t *Textfile) Write() error { return prometheus.WriteToTextfile(t.path, t.registry) }
