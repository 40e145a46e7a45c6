//go:build interop

package interop_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestChecksWorkThroughTheDaemonAndTemporal(t *testing.T) {
	f := startCluster(t)
	f.worker()
	daemon := f.Serve()
	three := parquetOf(t, sale{1, "a"}, sale{2, "b"}, sale{3, "c"})
	for name, through := range map[string][]string{
		"daemon": {"--server", daemon.API}, "temporal": {"--temporal", f.address},
	} {
		load := func(staged files, flags ...string) []string {
			staging := name + "/" + flags[0]
			f.Seed(staging+"/", staged)
			return slices.Concat([]string{"load", "--overwrite", "S3:" + staging, "S3:wh/" + name}, through, flags)
		}
		f.Seed("wh/"+name+"/", files{"2027/01/f": three, "2027/02/f": three, "_metadata": "summary"})
		f.Exits(2, "is not Parquet", load(files{"2027/01/f": three, "2027/02/f": "text"}, "--verify")...)
		f.Exits(2, "--whole", load(files{"2027/01/f": three}, "--no-verify")...)
		f.Exits(2, "from 6 to 3 rows", load(files{"f": three}, "--max-shrink=49", "--verify", "--whole")...)
		_, summary := f.Must(load(files{"f": three}, "--max-shrink=50", "--verify", "--whole", "--json")...).Records(t)
		assert.EqualValues(t, 3, summary["rows"], name)
		assert.Equal(t, files{"f": three}, f.Files("wh/"+name+"/"), name)
	}
}
