package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/internal/terminal"
)

const generatedMark = "Generated below this line by `make docs`."

func TestGeneratedDocs(t *testing.T) {
	api, err := daemon.OpenAPI()
	require.NoError(t, err)
	root := (&app{printer: terminal.NewPrinter(nil, nil)}).command()
	commonFlags := "\n## Flags of every command\n\n```text\n" + root.PersistentFlags().FlagUsages() + "```\n"
	for page, generated := range map[string]string{
		"commands.md":  commonFlags + commandReference(root),
		"settings.md":  settingsReference(),
		"openapi.yaml": string(api),
	} {
		path := "../../docs/" + page
		current, err := os.ReadFile(path)
		require.NoError(t, err)
		mark := "<!-- " + generatedMark + " -->\n"
		if strings.HasSuffix(page, ".yaml") {
			mark = "# " + generatedMark + "\n"
		}
		written, _, _ := strings.Cut(string(current), mark)
		want := written + mark + generated
		if os.Getenv("UPDATE_DOCS") != "" {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		} else {
			require.Equal(t, want, string(current), "run make docs")
		}
	}
}

func commandReference(parent *cobra.Command) (text string) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			text += commandReference(cmd)
			continue
		}
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "s3mover ")
		usage := strings.TrimSpace(cmd.UseLine() + "\n" + cmd.NonInheritedFlags().FlagUsages())
		examples := strings.ReplaceAll(cmd.Example, "  s3mover", "$ s3mover")
		text += fmt.Sprintf("\n## %s\n\n%s\n\n```text\n%s\n\n%s\n```\n", name, about, usage, examples)
	}
	return text
}

func settingsReference() string {
	text := "\n| Key | Scope | Default | Meaning |\n|---|---|---|---|\n"
	for _, d := range settings.Table() {
		for _, alias := range d.Aliases {
			d.Help += " Also `" + alias + "`."
		}
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", d.Key, d.Scope, d.Default, d.Help)
	}
	return text
}
