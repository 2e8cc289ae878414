package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/term"

	"slipway/internal/decide"
	"slipway/internal/ui"
)

// confirm shows a plan that deletes or restarts something, and asks.
func (a *app) confirm(ctx context.Context) func(*decide.Decision) error {
	return func(p *decide.Decision) (err error) {
		a.progress.Pause(func() {
			switch err = ui.Preview(a.Err, p); {
			case err != nil:
			case len(p.Unlisted) > 0 && !a.allowDelete && (a.yes || !isTerminal(a.In)):
				err = fmt.Errorf("this would remove %s, which the spec does not have: if the spec is stale, update it; if not, add --allow-delete and --yes, or use a saved plan or `slipway node remove`", strings.Join(p.Unlisted, ", "))
			case !a.yes:
				err = a.ask(ctx, "this deletes or restarts something")
			}
		})
		return err
	}
}

// show prints a plan in the midst of a run.
func (a *app) show(p *decide.Decision) (err error) {
	a.progress.Pause(func() { err = ui.Preview(a.Err, p) })
	return err
}

func (a *app) ask(ctx context.Context, why string) error {
	if !isTerminal(a.In) {
		return errors.New(why + ", and there is no terminal to ask on: review what is above, and add --yes")
	}
	_, _ = fmt.Fprint(a.Err, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("stopped, as you asked")
		}
		return nil
	}
}

func (a *app) askPassphrase(file string) (passphrase string, err error) {
	a.progress.Pause(func() {
		_, _ = fmt.Fprintf(a.Err, "Passphrase for %s: ", file)
		var typed []byte
		typed, err = term.ReadPassword(int(a.In.Fd()))
		passphrase = string(typed)
		_, _ = fmt.Fprintln(a.Err)
	})
	return passphrase, err
}
