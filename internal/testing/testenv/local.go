package testenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteTree writes files below dir, each as a new file, as a careful writer would.
func WriteTree(dir string, files Files) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path+".new", []byte(content), 0o666); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}

// ReadTree returns the regular files below dir, which may be missing.
func ReadTree(dir string) (Files, error) {
	files, root := Files{}, os.DirFS(dir)
	return files, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = fs.ReadFile(root, name)
			if err == nil {
				files[name] = string(content)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
