package main

import (
	"cmp"
	"runtime/debug"
)

// version is what the Go tool has stamped from the repository: the tag, and the commit.
func version() string {
	info, found := debug.ReadBuildInfo()
	if !found {
		return "unknown"
	}
	stamps := map[string]string{}
	for _, setting := range info.Settings {
		stamps[setting.Key] = setting.Value
	}
	return info.Main.Version + ", commit " + cmp.Or(stamps["vcs.revision"], "unknown")
}
