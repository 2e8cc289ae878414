package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"slipway/internal/ansible"
	"slipway/internal/decide"
	"slipway/internal/engine"
	"slipway/internal/inputs"
	"slipway/internal/inspect"
	"slipway/internal/progress"
	"slipway/internal/provider/local"
	"slipway/internal/site"
	"slipway/internal/spec"
	"slipway/internal/ui"
)

// app holds the flags that commands share, and what they open.
type app struct {
	Streams
	files, sets []string
	inventories []string
	// kept names a cluster of `slipway cluster`, whose spec is in the state folder.
	kept         string
	output       format
	yes, timings bool
	verbose      bool
	// allowDelete lets yes stand for the removal of hosts that the spec lacks.
	allowDelete bool
	options     site.Options
	intent      decide.Intent
	run         engine.Options

	secrets  map[string]ansible.Secret
	progress *ui.Progress
	site     *site.Site
	// log is the file of the last run, which a failure names.
	log string
}

// format is the value of -o.
type format string

func (f *format) String() string { return cmp.Or(string(*f), "text") }
func (f *format) Type() string   { return "text|json" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = format(value)
	return nil
}

// specFlags leaves -f to a command that has already given it another meaning.
func (a *app) specFlags(cmd *cobra.Command) *cobra.Command {
	short := "f"
	if cmd.Flags().ShorthandLookup(short) != nil {
		short = ""
	}
	cmd.Flags().StringArrayVarP(&a.files, "file", short, nil, "a spec `FILE`; later ones win (default ./cluster.yaml)")
	cmd.Flags().StringArrayVarP(&a.inventories, "inventory", "i", nil, "an Ansible `INVENTORY`, converted, as the lowest layer of the spec")
	cmd.Flags().StringArrayVar(&a.sets, "set", nil, "set `KEY=VALUE` above all files")
	cmd.Flags().StringVar(&a.kept, "cluster", "", "use the spec that the cluster command keeps for `CLUSTER_ID`")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
	return cmd
}

func (a *app) outputFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().VarP(&a.output, "output", "o", "the format of the result")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// clusterFlags are those that up, plan, status and down all take.
func (a *app) clusterFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask before deleting or restarting")
	return a.outputFlag(a.specFlags(cmd))
}

func (a *app) limitFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringSliceVarP(&a.intent.Limit, "limit", "l", nil,
		"only this `HOST` or pool; repeat it, or join several with commas")
	return cmd
}

func (a *app) lockFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&a.run.LockTimeout, "lock-timeout", 0, "how long to wait for another run's lock")
	return cmd
}

func (a *app) load() (*spec.Config, error) {
	layers, err := a.inputs()
	if err != nil {
		return nil, err
	}
	return spec.Load(layers, a.sets)
}

// folders reads where this machine keeps things.
func (a *app) folders() (site.Options, error) {
	o := a.options
	o.Home, _ = os.UserHomeDir() // only the defaults below need it
	caches, _ := os.UserCacheDir()
	if o.Home == "" && (os.Getenv("SLIPWAY_STATE_DIR") == "" || os.Getenv("SLIPWAY_CACHE_DIR") == "") {
		return o, errors.New("HOME is not set: set it, or both SLIPWAY_STATE_DIR and SLIPWAY_CACHE_DIR")
	}
	states := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(o.Home, ".local", "state"))
	o.BackupKey = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(o.Home, ".config")), "slipway", "backup.key")
	var err1, err2, err3 error
	o.StateDir, err1 = filepath.Abs(cmp.Or(os.Getenv("SLIPWAY_STATE_DIR"), filepath.Join(states, "slipway")))
	o.CacheDir, err2 = filepath.Abs(cmp.Or(os.Getenv("SLIPWAY_CACHE_DIR"), filepath.Join(caches, "slipway")))
	o.LocalDir, err3 = filepath.Abs(cmp.Or(os.Getenv("SLIPWAY_LOCAL_DIR"), local.DefaultDir))
	return o, errors.Join(err1, err2, err3)
}

// open loads the spec and readies its cluster. Commands whose output belongs to a host show no progress.
func (a *app) open(showProgress bool) (*inspect.Cluster, error) {
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	return a.openSpec(cfg, showProgress)
}

func (a *app) openSpec(cfg *spec.Config, showProgress bool) (*inspect.Cluster, error) {
	o, err := a.folders()
	if err != nil {
		return nil, err
	}
	a.progress = ui.NewProgress(a.Err, isTerminal(a.Err))
	o.AgentSocket, o.Getenv, o.Progress = os.Getenv("SSH_AUTH_SOCK"), a.getenv, a.progress
	if a.verbose {
		o.LiveLog = a.progress
	}
	if !showProgress {
		o.Progress = notesOnly{a.progress}
	}
	if isTerminal(a.In) {
		o.AskPassphrase = a.askPassphrase
		o.UseTerminal = func(do func(io.Writer)) { a.progress.Pause(func() { do(a.Err) }) }
	}
	a.site, err = site.Open(cfg, o)
	return &inspect.Cluster{Site: a.site, Limit: a.intent.Limit}, err
}

// engine returns one for the open cluster, which asks the operator before it disrupts anything.
func (a *app) engine(cmd *cobra.Command) *engine.Engine {
	a.run.Confirm, a.run.Show = a.confirm(cmd.Context()), a.show
	return a.site.Engine(a.intent, a.run)
}

// engineWithFiles is engine for the commands that apply the spec, and so need all that it points to.
func (a *app) engineWithFiles(cmd *cobra.Command) (_ *engine.Engine, err error) {
	a.intent.Limit = inspect.Cluster{Site: a.site}.HostNames(cmd.Context(), a.intent.Limit)
	a.intent.Files, err = inputs.ReadFiles(a.site.Spec)
	return a.engine(cmd), err
}

type notesOnly struct{ progress.Reporter }

func (notesOnly) Start(string, string) progress.Task { return progress.Discard{} }

func (a *app) close() {
	if a.site != nil {
		a.log = a.site.Close()
	}
	if a.progress != nil {
		a.progress.Close()
	}
	a.site, a.progress = nil, nil
}

// print ends the run and writes its result in the chosen format.
func (a *app) print(value any, text func(io.Writer) error) error {
	a.close()
	if a.output == "json" {
		return ui.JSON(a.Out, value)
	}
	return text(a.Out)
}

func printf(format string, args ...any) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := fmt.Fprintf(w, format, args...)
		return err
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && file != nil && term.IsTerminal(int(file.Fd()))
}
