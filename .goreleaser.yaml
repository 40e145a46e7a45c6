# make dist runs this. It writes archives, Debian packages and their checksums to dist/, and publishes nothing.
version: 2
project_name: s3mover

before:
  hooks:
    - mkdir -p bin/completions
    - sh -c 'for shell in bash zsh fish; do bin/s3mover completion $shell >bin/completions/$shell || exit; done'

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

builds:
  - main: ./cmd/s3mover
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-buildvcs=auto, -trimpath]
    ldflags: [-s]

archives:
  - name_template: "s3mover_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, docs, deploy]

nfpms:
  - formats: [deb]
    file_name_template: "s3mover_{{ .Version }}_{{ .Arch }}"
    description: Parallel S3 file mover and Hive partition loader
    maintainer: The s3mover project
    license: Apache-2.0
    section: utils
    dependencies: [passwd]
    recommends: [ca-certificates]
    scripts:
      postinstall: deploy/debian/postinst
    contents:
      - {src: deploy/debian/s3mover.service, dst: /lib/systemd/system/s3mover.service}
      - {src: LICENSE, dst: /usr/share/doc/s3mover/copyright}
      - {src: README.md, dst: /usr/share/doc/s3mover/README.md}
      - {src: docs, dst: /usr/share/doc/s3mover/docs, type: tree}
      - {src: bin/completions/bash, dst: /usr/share/bash-completion/completions/s3mover}
      - {src: bin/completions/zsh, dst: /usr/share/zsh/vendor-completions/_s3mover}
      - {src: bin/completions/fish, dst: /usr/share/fish/vendor_completions.d/s3mover.fish}

checksum:
  name_template: SHA256SUMS
