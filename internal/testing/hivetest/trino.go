package hivetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

// Trino is a running server of one node, whose catalog "hive" is a metastore.
type Trino struct{ *JVM }

// StartTrino starts the server that make interop installs, and returns once it answers queries.
func StartTrino(metastore, endpoint string) (Trino, error) {
	ports, err := testenv.FreePorts(1)
	if err != nil {
		return Trino{}, err
	}
	dir, err := testenv.ScratchDir()
	if err != nil {
		return Trino{}, err
	}
	address := "http://127.0.0.1:" + ports[0]
	prefix := filepath.Join(os.Getenv("INTEROP_HOME"), "..", "trino-server")
	home := filepath.Join(prefix, "opt", "trino-server")
	if err := configureTrino(dir, home, metastore, endpoint); err != nil {
		return Trino{}, err
	}
	server := Trino{&JVM{Address: address, dir: dir}}
	err = server.launch(exec.Command(filepath.Join(prefix, "bin", "java"),
		"-Xmx2g", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Djava.net.preferIPv4Stack=true",
		"-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=UTC", "-Djava.io.tmpdir="+dir,
		"-Dnode.environment=test", "-Dnode.bind-ip=127.0.0.1", "-Dnode.internal-address=127.0.0.1",
		"-Dhttp-server.http.port="+ports[0], "-Ddiscovery.uri="+address, "-Dplugin.dir=plugins",
		"-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer"))
	if err != nil {
		return Trino{}, err
	}
	for deadline := time.Now().Add(2 * startTimeout); time.Now().Before(deadline); time.Sleep(time.Second) {
		_, err = server.Query("SELECT count(*) FROM information_schema.schemata")
		if err == nil {
			return server, nil
		}
	}
	defer server.Close()
	return Trino{}, fmt.Errorf("the Trino server did not start: %w: %s", err, server.Log())
}

// configureTrino offers the server only its Hive plugin, since loading all of them takes minutes.
func configureTrino(dir, home, metastore, endpoint string) error {
	for _, name := range []string{"plugins", "etc/catalog"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	if err := os.Symlink(filepath.Join(home, "plugin", "hive"), filepath.Join(dir, "plugins", "hive")); err != nil {
		return err
	}
	properties := strings.Join([]string{
		"connector.name=hive", "hive.metastore.uri=" + metastore, "hive.non-managed-table-writes-enabled=true",
		"hive.s3.endpoint=" + endpoint, "hive.s3.region=us-east-1", "hive.s3.path-style-access=true",
		"hive.s3.aws-access-key=" + s3test.AccessKey, "hive.s3.aws-secret-key=" + s3test.SecretKey,
	}, "\n")
	return os.WriteFile(filepath.Join(dir, "etc", "catalog", "hive.properties"), []byte(properties), 0o600)
}

// Query runs one statement in the schema "default", and returns its rows with tabs between the values.
func (t Trino) Query(statement string) (rows []string, err error) {
	page, err := fetchPage(http.MethodPost, t.Address+"/v1/statement", statement)
	for err == nil {
		for _, values := range page.Data {
			rows = append(rows, strings.TrimSuffix(fmt.Sprintf(strings.Repeat("%v\t", len(values)), values...), "\t"))
		}
		if page.Error != nil {
			return nil, fmt.Errorf("%s: %s", statement, page.Error.Message)
		}
		if page.NextURI == "" {
			return rows, nil
		}
		page, err = fetchPage(http.MethodGet, page.NextURI, "")
	}
	return nil, err
}

// resultPage is one reply in Trino's client protocol.
type resultPage struct {
	NextURI string
	Data    [][]any
	Error   *struct{ Message string }
}

func fetchPage(method, address, body string) (page resultPage, err error) {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	request.Header = http.Header{"X-Trino-User": {"test"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"default"}}
	client := http.Client{Timeout: startTimeout}
	response, err := client.Do(request)
	if err != nil {
		return page, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&page)
	return page, err
}
