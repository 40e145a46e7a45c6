package mover_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/store"
)

// classesOf returns the storage classes of the objects below dir that have this name.
func (w *world) classesOf(dir, name string) []string {
	page, err := w.store.List(w.t.Context(), store.Query{Prefix: w.root.Join(dir)})
	require.NoError(w.t, err)
	var classes []string
	for _, object := range page.Objects {
		if object.Name() == name {
			classes = append(classes, object.Class)
		}
	}
	return classes
}

func TestTheTrashBillsNoMinimumStayAndAFileComesBackInItsClass(t *testing.T) {
	const class = "STANDARD_IA"
	for name, c := range map[string]struct{ takeAway, bringBack func(*world) }{
		"undo": {
			func(w *world) { w.must(overwriteJob()) },
			func(w *world) { w.must(undoJob()) },
		},
		"restore": {
			func(w *world) { w.must(removeJob("wh/t")) },
			func(w *world) { w.must(restoreJob("wh/t")) },
		},
		"rollback": {
			func(w *world) {
				killed := killOn("delete", "wh/t/p=1/", after)
				require.Error(w.t, w.runWith(w.t.Context(), overwriteJob(), killed.hook).err)
			},
			func(w *world) { w.must(rollbackJob()) },
		},
	} {
		for size, content := range map[string]string{"whole": "rows", "in parts": strings.Repeat("x", 6<<20)} {
			t.Run(name+" "+size, func(t *testing.T) {
				inWorld(t, likeAWS(), files{"stage/p=1/new": "new"}, func(t *testing.T, w *world) {
					w.set["fs.s3a.multipart.threshold"] = "5M"
					cold := store.Target{Location: w.root.Join("wh/t/p=1/cold")}
					cold.Attributes.Class = class
					_, err := w.store.Write(t.Context(), cold, []byte(content))
					require.NoError(t, err)

					c.takeAway(w)
					require.Empty(t, w.classesOf("wh/t/", "cold"))
					assert.Equal(t, []string{""}, w.classesOf("wh/.Trash/", "cold"))
					c.bringBack(w)
					assert.Equal(t, []string{class}, w.classesOf("wh/t/", "cold"))
				})
			})
		}
	}
}
