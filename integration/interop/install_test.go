//go:build interop

package interop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

const outsideProgram = `package main

import (
	"context"
	"log"
	"os"

	"github.com/s3mover/s3mover/mover"
)

func main() {
	m, err := mover.New(mover.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	job := mover.Job{Kind: mover.Load, Source: os.Args[3], Destination: os.Args[4], Overwrite: true}
	if _, err := m.Run(context.Background(), job, mover.Observer{}); err != nil {
		log.Fatal(err)
	}
}
`

// installEachWay builds a clone of the last commit, and prints that commit. Only this machine's target is packaged.
const installEachWay = `
	git clone --quiet "file://$CHECKOUT" clone
	sed -i "s/targets: .*/targets: [linux_$ARCH]/" clone/.goreleaser.yaml
	make -C clone dist >&2
	(cd clone/dist && sha256sum --check --quiet SHA256SUMS)
	dpkg -x clone/dist/*.deb package
	dpkg --control clone/dist/*.deb package-control
	mkdir archive && tar -C archive --strip-components 1 -xzf clone/dist/*.tar.gz

	mkdir outside && mv main.go outside && cd outside
	go mod init example.com/outside
	go mod edit -require github.com/s3mover/s3mover@v0.0.0 -replace github.com/s3mover/s3mover=../clone
	cp ../clone/go.sum . && CGO_ENABLED=0 go build -mod=mod -trimpath
	git -C "$CHECKOUT" rev-parse HEAD`

func TestEachWayToInstall(t *testing.T) {
	sh := clitest.New(t)
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(sh.Dir+"/main.go", []byte(outsideProgram), 0o600))
	// The builds need this machine's Go environment, which the shell's own commands do not get.
	install := exec.Command("bash", "-euc", installEachWay)
	var messages clitest.Buffer
	install.Dir, install.Stderr = sh.Dir, &messages
	install.Env = append(os.Environ(), "CHECKOUT="+checkout, "ARCH="+runtime.GOARCH)
	commit, err := install.Output()
	require.NoError(t, err, messages.String())

	programs := []string{"package/usr/bin/s3mover", "archive/s3mover", "clone/bin/s3mover", "outside/outside"}
	for _, program := range programs {
		sh.Seed("stage/", files{"p=1/f": program})
		result := sh.StartProgram(filepath.Join(sh.Dir, program), "load", "--overwrite", "S3:stage", "S3:wh/t").Wait()
		require.Zero(t, result.Code, result.Log)
		assert.Equal(t, files{"p=1/f": program}, sh.Files("wh/t/"))
		if strings.HasSuffix(program, "s3mover") {
			version := sh.StartProgram(filepath.Join(sh.Dir, program), "--version").Wait().Out
			assert.Contains(t, version, string(commit), program)
		}
	}
	for _, name := range []string{
		"archive/LICENSE", "archive/docs/runbook.md", "archive/deploy/prometheus/alerts.yml",
		"package/usr/share/doc/s3mover/copyright", "package/usr/share/doc/s3mover/docs/runbook.md",
		"package/usr/share/bash-completion/completions/s3mover", "package-control/postinst",
	} {
		assert.FileExists(t, filepath.Join(sh.Dir, name))
	}
	unit, err := os.ReadFile(sh.Dir + "/package/lib/systemd/system/s3mover.service")
	require.NoError(t, err)
	_, command, _ := strings.Cut(string(unit), "ExecStart=/usr/bin/s3mover ")
	command, _, _ = strings.Cut(command, " $OPTIONS")
	assert.Contains(t, sh.Must(append(strings.Fields(command), "--help")...).Out, "Run jobs as a service")
	assert.Contains(t, sh.Must("__complete", "load", "--over").Out, "--overwrite")
}
