// Slipway makes machines, turns them into a Kubernetes cluster, and keeps it that way.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"slipway/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C does not wait for the first to tidy up.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
