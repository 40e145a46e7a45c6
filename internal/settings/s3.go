package settings

import (
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

// Config returns the settings as the S3 store takes them.
func (s S3) Config(profile string) s3.Config {
	config := s3.Config{
		Endpoint: s.URL(), Region: s.Region, Profile: profile, PathStyle: s.PathStyle, NoConditions: !s.Conditions,
		AccessKey: s.AccessKey, SecretKey: s.SecretKey, SessionToken: s.SessionToken,
	}
	switch s.Algorithm {
	case "AES256":
		config.Encryption = store.Encryption{Algorithm: "AES256"}
	case "SSE-KMS":
		config.Encryption = store.Encryption{Algorithm: "aws:kms", KeyID: s.EncryptionKey}
	case "DSSE-KMS":
		config.Encryption = store.Encryption{Algorithm: "aws:kms:dsse", KeyID: s.EncryptionKey}
	case "SSE-C":
		config.CustomerKey = s.EncryptionKey
	}
	return config
}

// InJob reports whether key has its value from the job itself.
func (s *Settings) InJob(key string) bool { return s.given[name{key: key}].origin == "the job" }
