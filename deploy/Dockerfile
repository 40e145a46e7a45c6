# From the repository's root: docker build -f deploy/Dockerfile -t s3mover .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/s3mover ./cmd/s3mover
# HDFS and scratch directories need the user's name. Output that a reader is slow to take waits in /tmp.
RUN mkdir -p /out/etc /state && mkdir -m 1777 /out/tmp \
    && echo 's3mover:x:65532:65532:s3mover:/state:/sbin/nologin' >/out/etc/passwd \
    && echo 's3mover:x:65532:' >/out/etc/group

FROM scratch
COPY --from=build /out/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /state /state
COPY LICENSE /usr/share/doc/s3mover/copyright
# The numbers let Kubernetes see that the user is not root. The variables serve any user that replaces this one.
USER 65532:65532
ENV USER=s3mover HOME=/state
ENTRYPOINT ["/s3mover"]
CMD ["serve", "--state-dir", "/state", "--metrics-listen", ":9464"]
