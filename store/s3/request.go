package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/s3mover/s3mover/store"
)

// send carries every request, the SDK's and our own.
func (s *Store) send(request *http.Request) (*http.Response, error) {
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		kind := store.ErrUnavailable
		if !s.answered.Load() {
			kind = store.ErrUnreachable
		}
		return nil, &connectionError{kind: kind, host: request.URL.Host, cause: err}
	}
	s.answered.Store(true)
	return response, nil
}

// route is where one bucket's requests go.
type route struct {
	region string
	// base is the bucket's URL, ending in "/".
	base string
}

func (s *Store) routeTo(ctx context.Context, bucket string) (*route, error) {
	if known, ok := s.routes.Load(bucket); ok {
		return known.(*route), nil
	}
	return s.setRoute(ctx, bucket, s.options.Region)
}

func (s *Store) setRoute(ctx context.Context, bucket, region string) (*route, error) {
	endpoint, err := s.options.EndpointResolverV2.ResolveEndpoint(ctx, s3.EndpointParameters{
		Bucket:         &bucket,
		Region:         &region,
		Endpoint:       s.options.BaseEndpoint,
		ForcePathStyle: &s.options.UsePathStyle,
		UseFIPS:        aws.Bool(s.options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack:   aws.Bool(s.options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return nil, fmt.Errorf("check the endpoint and region: %w", err)
	}
	found := &route{region: region, base: strings.TrimSuffix(endpoint.URI.String(), "/") + "/"}
	s.routes.Store(bucket, found)
	return found, nil
}

// attempt runs one request in the bucket's region, and classifies its error.
func (s *Store) attempt(ctx context.Context, bucket string, request func(*route, aws.Credentials) error) error {
	via, err := s.routeTo(ctx, bucket)
	if err != nil {
		return err
	}
	keys, err := s.options.Credentials.Retrieve(ctx)
	if err != nil {
		return fmt.Errorf("%w (%s)", store.ErrCredentials, err.Error())
	}
	if err = request(via, keys); err == nil {
		return nil
	}
	err = classify(err)
	if reply, ok := errors.AsType[*replyError](err); ok && reply.namesOtherRegion(via.region) {
		if _, err := s.setRoute(ctx, bucket, reply.region); err != nil {
			return err
		}
		return fmt.Errorf("%w: the bucket is in %s, not %s", store.ErrUnavailable, reply.region, via.region)
	}
	return err
}

type sdkOperation[In, Out any] = func(context.Context, *In, ...func(*s3.Options)) (*Out, error)

// call is one attempt of an SDK operation, with extra headers.
func call[In, Out any](
	ctx context.Context, s *Store, bucket string, operation sdkOperation[In, Out], input *In, header http.Header,
) (output *Out, err error) {
	err = s.attempt(ctx, bucket, func(via *route, _ aws.Credentials) error {
		output, err = operation(ctx, input, func(o *s3.Options) {
			o.Region = via.region
			for name := range header {
				o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, header.Get(name)))
			}
		})
		return err
	})
	return output, err
}

func quote(etag string) *string {
	if etag == "" {
		return nil
	}
	return aws.String(`"` + etag + `"`)
}

func unquote(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// confirmed turns a success without an ETag into a fault.
func confirmed(etag *string) (string, error) {
	if unquote(etag) == "" {
		return "", fmt.Errorf("%w: %w", store.ErrUnavailable, errEmptyReply)
	}
	return unquote(etag), nil
}
