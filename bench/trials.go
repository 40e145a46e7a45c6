package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/mover"
)

// trial is a measurement of the daemon that compares no tools.
type trial struct {
	name, title string
	profile     profile
	flags       string
	measure     func(context.Context, served) error
}

// served is a site with a daemon.
type served struct {
	*site
	service *service
	client  *daemon.Client
}

func trials() []trial {
	return []trial{
		{"daemon-crowd", "200 overwrites at once, with 300 connections allowed", remote, "--set fs.s3a.connection.maximum=300", crowd},
		{"daemon-fairness", "A move of 100 files beside one of 200,000", remote, "", fairness},
		{"daemon-soak", "20,000 overwrites, with one request in 100 failing or losing its reply", instant, "", soak},
	}
}

func (t trial) run(ctx context.Context, opts options) error {
	fmt.Printf("\n### %s\n\n`%s`, profile `%s`\n\n", t.title, t.name, t.profile)
	at, err := openSite(ctx, t.profile, opts.binary)
	if err != nil {
		return err
	}
	defer at.close()
	service, err := at.startService(ctx, strings.Fields(serve+" "+t.flags))
	if err != nil {
		return err
	}
	return t.measure(ctx, served{at, service, daemon.NewClient(at.expand(socket), "")})
}

func (s served) run(ctx context.Context, kind mover.Kind, from, to string) (time.Duration, error) {
	start := time.Now()
	_, err := s.client.Run(ctx, mover.Job{Kind: kind, Source: s.At(from), Destination: s.At(to), Overwrite: kind == mover.Load}, mover.Observer{}, false)
	return time.Since(start), err
}

func crowd(ctx context.Context, s served) (err error) {
	const jobs, allowed = 200, 300
	files := partitioned(5, 10)
	for i := range jobs {
		err = cmp.Or(err, s.put(ctx, fmt.Sprint("wh/t", i, "/"), files.old()), s.put(ctx, fmt.Sprint("stage", i, "/"), files))
	}
	s.CloseIdleConnections()
	s.beginMeasuring()
	var running errgroup.Group
	start := time.Now()
	for i := range jobs {
		running.Go(func() error {
			_, err := s.run(ctx, mover.Load, fmt.Sprint("stage", i), fmt.Sprint("wh/t", i))
			return cmp.Or(err, s.holds(ctx, fmt.Sprint("wh/t", i, "/"), files))
		})
	}
	err = cmp.Or(err, running.Wait())
	peak := s.Fake.TakeStats().PeakConnections
	fmt.Printf("All ended within %.2f s. The server counted at most %d connections.\n", time.Since(start).Seconds(), peak)
	if peak > allowed {
		return errors.New("the cap on connections was passed")
	}
	return err
}

func fairness(ctx context.Context, s served) error {
	small, runs := partitioned(5, 20), 0
	median := func() (time.Duration, error) {
		var times []time.Duration
		for range 5 {
			runs++
			from, to := fmt.Sprint("small", runs, "/"), fmt.Sprint("moved", runs, "/")
			seeded := s.put(ctx, from, small)
			took, err := s.run(ctx, mover.Move, from, to)
			if err = cmp.Or(seeded, err, s.holds(ctx, to, small)); err != nil {
				return 0, err
			}
			times = append(times, took)
		}
		slices.Sort(times)
		return times[len(times)/2], nil
	}
	alone, err := median()
	if err = cmp.Or(err, s.put(ctx, "large/", partitioned(2000, 100).sized(64))); err != nil {
		return err
	}
	large := make(chan error, 1)
	go func() {
		_, err := s.run(ctx, mover.Move, "large", "dst")
		large <- err
	}()
	time.Sleep(2 * time.Second)
	beside, err := median()
	if len(large) > 0 {
		return errors.New("the large job ended too soon")
	}
	fmt.Printf("%.2f s alone and %.2f s beside it: %.2fx. Medians of five.\n", alone.Seconds(), beside.Seconds(), beside.Seconds()/alone.Seconds())
	return cmp.Or(err, <-large)
}

func soak(ctx context.Context, s served) error {
	const rounds, tables, jobsPerTable = 5, 40, 100
	s.Fake.Inject(func(w http.ResponseWriter, _ *s3test.Request, serve func(http.ResponseWriter)) {
		switch rand.N(200) {
		case 0:
			s3test.Fail(w, http.StatusInternalServerError, "InternalError")
		case 1:
			serve(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		default:
			serve(w)
		}
	})
	fmt.Println("| Jobs | Resident MB | Heap goal MB | Goroutines | Open files |\n|--:|--:|--:|--:|--:|")
	for round := range rounds {
		var running errgroup.Group
		for table := range tables {
			running.Go(func() (err error) {
				from, to, files := fmt.Sprint("stage", table, "/"), fmt.Sprint("wh/t", table, "/"), partitioned(1, 2)
				for job := 0; job < jobsPerTable && err == nil; job++ {
					files.version = fmt.Sprint(round, job)
					if err = s.put(ctx, from, files); err == nil {
						_, err = s.run(ctx, mover.Load, from, to)
					}
				}
				return cmp.Or(err, s.holds(ctx, to, files))
			})
		}
		if err := cmp.Or(running.Wait(), s.printGauges((round+1)*tables*jobsPerTable)); err != nil {
			return err
		}
	}
	return nil
}

func (s served) printGauges(jobs int) error {
	response, err := http.Get("http://" + s.service.metrics + "/metrics")
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return err
	}
	gauge := func(name string) float64 { return families[name].GetMetric()[0].GetGauge().GetValue() }
	fmt.Printf("| %d | %.0f | %.0f | %.0f | %.0f |\n", jobs, gauge("process_resident_memory_bytes")/1e6,
		gauge("go_memstats_next_gc_bytes")/1e6, gauge("go_goroutines"), gauge("process_open_fds"))
	return nil
}
