name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, demo, test, interop, dist]
    env:
      REQUIRE_MINIO: "1"
    steps:
      - uses: actions/checkout@v4
        # The upgrade test builds the first release from the history, and dist looks for a tag.
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update -qq
      - run: make ${{ matrix.target }}
