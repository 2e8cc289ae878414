// Slipway makes machines, turns them into a Kubernetes cluster, and keeps it that way.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"k8s.io/klog/v2"

	"slipway/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C does not wait for the first to tidy up.
	context.AfterFunc(ctx, stop)
	// client-go would print errors that Slipway gets too, such as that of a request which it has cancelled.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == "cluster" {
		args = append([]string{"cluster"}, args...)
	}
	os.Exit(cli.Run(ctx, args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
