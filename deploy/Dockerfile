# From the repository's root: docker build -f deploy/Dockerfile -t s3mover .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/s3mover ./cmd/s3mover && mkdir /out/state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/s3mover /s3mover
COPY --from=build --chown=65532:65532 /out/state /state
USER 65532:65532
ENTRYPOINT ["/s3mover"]
CMD ["serve", "--state-dir", "/state", "--metrics-listen", ":9464"]
