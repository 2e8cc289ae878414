// Package cli is the command line. Each command parses its flags, calls engine or inspect, and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"slipway/internal/ui"
)

// Streams are a process's standard streams.
type Streams struct {
	In       *os.File
	Out, Err io.Writer
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	a := &app{Streams: streams}
	root := a.root()
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	err := root.ExecuteContext(ctx)
	a.close()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted; run the same command again to carry on")
	}
	if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(err.Error(), syscall.ENOENT.Error()) {
		err = fmt.Errorf("%w; check the path", err)
	}
	if a.log != "" {
		err = fmt.Errorf("%w\nthe log of this run is %s", err, a.log)
	}
	_, _ = fmt.Fprintln(streams.Err, "slipway:", ui.Printable(err.Error()))
	if _, usage := errors.AsType[usageError](err); usage {
		return 2
	}
	return 1
}

// Commands returns the command tree, for manual pages.
func Commands() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Make machines, turn them into a Kubernetes cluster, and keep it that way",
		Version:       currentVersion().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
		// Arguments stay out of the history: a --set may hold what should not be there.
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			a.run.Command, a.run.Version = cmd.CommandPath(), cmd.Root().Version
		},
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "show each script, its result and its duration")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(a.init(), a.up(), a.plan(), a.status(), a.down(), a.node(), a.list(), a.kubeconfig(),
		a.backup(), a.restore(), a.certs(), a.patch(), a.reboot(), a.history(), a.unlock(), a.supportBundle(), a.bundle(),
		a.etcd(), a.logs(), a.adopt(),
		a.ssh(), a.exec(), a.config(), a.render(), a.convert(), a.inventory(), a.oldCluster(), a.cache(), a.version())
	addExamples(root)
	return root
}

// group returns a command that only holds others, and fails on a word that is none of them.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
