MINIO := minio=minio-server mc=minio-client
DEPLOY := prometheus=deb:prometheus promtool=deb:prometheus docker-compose=docker-compose
TEMPORAL := temporal=temporalio-cli
PEERS := s5cmd=s5cmd rclone=rclone
LINTERS := golangci-lint=golangci-lint=2.12.2 shellcheck=shellcheck

.PHONY: build demo test interop lint bench docs

build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/ ./cmd/s3mover

demo: build
	@scripts/demo

test:
	@scripts/tools $(MINIO) $(DEPLOY) -- scripts/test

# INTEROP passes flags, as in: make interop INTEROP='-run HDFS'
interop:
	REQUIRE_MINIO=1 scripts/tools $(MINIO) $(TEMPORAL) -- scripts/hadoop go test -race -tags interop -count=1 -timeout 30m -v $(INTEROP) ./integration/interop

lint:
	go vet -tags interop ./...
	scripts/tools $(LINTERS) -- golangci-lint run
	scripts/tools $(LINTERS) -- shellcheck scripts/* .ci/run

# BENCH passes flags, as in: make bench BENCH='-only mv-remote -runs 1'
bench: build
	go build -o bin/ ./bench
	scripts/tools $(MINIO) $(PEERS) $(TEMPORAL) -- scripts/hadoop bin/bench $(BENCH)

# Rewrites the generated parts of docs/.
docs:
	UPDATE_DOCS=1 go test -count=1 -run TestGeneratedDocs ./cmd/s3mover
