package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/s3mover/s3mover/catalog"
)

const codeExists, codeMissing = "AlreadyExistsException", "EntityNotFoundException"

// firstFailure looks into a call that succeeded, whose items may not have.
func firstFailure(failures []types.PartitionError, harmless string) error {
	for _, failure := range failures {
		if value(value(failure.ErrorDetail).ErrorCode) != harmless {
			return failureOf(failure.PartitionValues, failure.ErrorDetail)
		}
	}
	return nil
}

func failureOf(values []string, detail *types.ErrorDetail) error {
	message := fmt.Sprintf("partition %q: %s", values, value(value(detail).ErrorMessage))
	return &smithy.GenericAPIError{Code: value(value(detail).ErrorCode), Message: message}
}

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// classify makes an error match those of package catalog.
func classify(err error) error {
	switch code := codeOf(err); {
	case err == nil:
		return nil
	case code == codeMissing:
		return fmt.Errorf("%w (%s)", catalog.ErrNotFound, err.Error())
	case code == "OperationTimeoutException" || errors.Is(err, context.DeadlineExceeded):
		return catalog.ErrTimeout
	case code == "ConcurrentModificationException", code == "InternalServiceException",
		code == "VersionMismatchException",
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		return fmt.Errorf("%w (%s)", catalog.ErrUnavailable, err.Error())
	}
	return err
}
