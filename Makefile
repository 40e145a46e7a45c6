MINIO := minio=minio-server mc=minio-client
DEPLOY := prometheus=deb:prometheus promtool=deb:prometheus docker-compose=docker-compose
TEMPORAL := temporal=temporalio-cli
PEERS := s5cmd=s5cmd rclone=rclone
LINTERS := golangci-lint=golangci-lint=2.12.2 shellcheck=shellcheck ruff=ruff actionlint=actionlint

.PHONY: build demo test interop lint bench dist docs fuzz

build:
	CGO_ENABLED=0 go build -buildvcs=auto -trimpath -o bin/ ./cmd/s3mover

demo: build
	@scripts/demo

test:
	@scripts/tools $(MINIO) $(DEPLOY) -- scripts/test

# INTEROP passes flags, as in: make interop INTEROP='-run HDFS'
# Trino is installed apart, since its own Java must not be the one on PATH.
interop:
	scripts/tools trino-server=trino-server=434 -- true
	REQUIRE_MINIO=1 scripts/tools $(MINIO) $(TEMPORAL) weed=seaweedfs -- \
		scripts/hadoop go test -race -tags interop -count=1 -timeout 30m -v $(INTEROP) ./integration/interop

# The Java of the interop tests is linted as scripts/hadoop compiles it.
lint:
	go vet -tags interop ./...
	scripts/tools $(LINTERS) -- sh -c \
		'golangci-lint run && shellcheck scripts/* .ci/run deploy/debian/postinst && ruff check --quiet && actionlint'

# BENCH passes flags, as in: make bench BENCH='-only mv-remote -runs 1'
bench: build
	go build -o bin/ ./bench
	scripts/tools $(MINIO) $(PEERS) $(TEMPORAL) -- scripts/hadoop bin/bench $(BENCH)

dist:
	rm -rf dist
	scripts/dist dist linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# Rewrites the generated parts of docs/.
docs:
	UPDATE_DOCS=1 go test -count=1 -run TestGeneratedDocs ./cmd/s3mover

# Each of these packages has one parser and its fuzz test.
FUZZTIME := 1m
fuzz:
	for package in store catalog/hms internal/datafile internal/hivetype internal/flatxml internal/journal internal/partition internal/settings; do \
		go test -run '^$$' -fuzz . -fuzztime $(FUZZTIME) ./$$package || exit; \
	done
