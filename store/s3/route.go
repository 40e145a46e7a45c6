package s3

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// regionalHost matches the names of AWS's regional endpoints, those of FIPS and of a VPC included.
var regionalHost = regexp.MustCompile(
	`(?:^|\.)s3(?:-fips)?(?:\.dualstack)?[.-]([a-z]{2}(?:-[a-z]+)+-\d+)(?:\.vpce)?\.amazonaws\.com(?:\.cn)?$`)

// hostOf returns the host name of an endpoint in lower case, or "" if there is none.
func hostOf(endpoint *string) string {
	address, err := url.Parse(aws.ToString(endpoint))
	if err != nil {
		return ""
	}
	return strings.ToLower(address.Hostname())
}

// isGlobalEndpoint reports whether an endpoint is the one that stands for AWS in any region.
func isGlobalEndpoint(endpoint *string) bool { return hostOf(endpoint) == "s3.amazonaws.com" }

// regionOf returns the only region that an endpoint serves, or "" if its name does not tell.
func regionOf(endpoint *string) string {
	if match := regionalHost.FindStringSubmatch(hostOf(endpoint)); match != nil {
		return match[1]
	}
	return ""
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
	variants := s.options.EndpointOptions
	endpoint, err := s.options.EndpointResolverV2.ResolveEndpoint(ctx, s3.EndpointParameters{
		Bucket:         &bucket,
		Region:         &region,
		Endpoint:       s.options.BaseEndpoint,
		ForcePathStyle: &s.options.UsePathStyle,
		UseFIPS:        aws.Bool(variants.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack:   aws.Bool(variants.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return nil, fmt.Errorf("check the endpoint and region: %w", err)
	}
	found := &route{region: region, base: strings.TrimSuffix(endpoint.URI.String(), "/") + "/"}
	s.routes.Store(bucket, found)
	return found, nil
}

func (e *replyError) namesOtherRegion(used string) bool {
	switch e.status {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest:
		return e.region != "" && e.region != used
	}
	return false
}

// redirect sends the bucket's later requests to its region, and returns the error for the one that went astray.
func (s *Store) redirect(ctx context.Context, bucket, used, region string) error {
	if regionOf(s.options.BaseEndpoint) != "" {
		return fmt.Errorf("the bucket is in %s, and the endpoint serves only %s; "+
			"unset the endpoint, or use that region's", region, used)
	}
	if _, err := s.setRoute(ctx, bucket, region); err != nil {
		return err
	}
	return faultf("the bucket is in %s, not %s", region, used)
}
