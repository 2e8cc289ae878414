package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/pki"
)

func (a *app) kubeconfig() *cobra.Command {
	var merge bool
	var login pki.Request
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for yourself or a colleague, or add it to your own",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkLogin(&login); err != nil {
				return err
			}
			c, err := a.open(false)
			if err != nil {
				return err
			}
			stored, err := c.Record(cmd.Context())
			if err != nil {
				return err
			}
			content, err := c.Kubeconfig(stored, login)
			if err != nil {
				return err
			}
			if !merge {
				return printf("%s", content)(a.Out)
			}
			file := clientcmd.NewDefaultPathOptions().GetDefaultFilename()
			if err := mergeKubeconfig(file, content); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			return printf("Added %s to %s. Switch to it with `kubectl config use-context %[1]s`.\n",
				c.Spec.Name, file)(a.Out)
		},
	}
	cmd.Flags().BoolVar(&merge, "merge", false, "add it to $KUBECONFIG or ~/.kube/config instead")
	cmd.Flags().StringVar(&login.User, "user", "", "issue it to this `USER`, who may do only what RBAC grants")
	cmd.Flags().StringArrayVar(&login.Groups, "group", nil, "put that user in a `GROUP`; "+pki.AdminGroup+" may do everything")
	cmd.Flags().Var((*lifetime)(&login.Lifetime), "ttl", "how long it lasts, such as 8h or 30d (default 24h with --user, else 365d)")
	cmd.MarkFlagsMutuallyExclusive("merge", "user")
	return a.specFlags(cmd)
}

// lifetime is a duration that can be written in days.
type lifetime time.Duration

func (l *lifetime) String() string { return "" }
func (l *lifetime) Type() string   { return "duration" }

func (l *lifetime) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		d, err = time.ParseDuration(days + "h")
		d = 24 * min(d, 366*time.Hour)
	}
	if *l = lifetime(d); err != nil || d <= 0 || d > pki.LeafLifetime {
		return errors.New("write a time of at most a year, such as 8h or 30d")
	}
	return nil
}

func checkLogin(login *pki.Request) error {
	switch {
	case login.User == "" && len(login.Groups) > 0:
		return errors.New("--group needs --user")
	case slices.Contains(login.Groups, "system:masters"):
		return fmt.Errorf("no one could take system:masters away again: use --group %s", pki.AdminGroup)
	case login.User != "":
		login.Lifetime = cmp.Or(login.Lifetime, 24*time.Hour)
	}
	return nil
}

// mergeKubeconfig replaces only entries that Slipway wrote. The user's own logins and current context stay.
func mergeKubeconfig(file string, content []byte) error {
	ours, err := clientcmd.Load(content)
	if err != nil {
		return err
	}
	theirs, err := clientcmd.LoadFromFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		theirs, err = api.NewConfig(), nil
	}
	if err != nil {
		return err
	}
	user := ours.Contexts[ours.CurrentContext].AuthInfo
	login, merged := theirs.AuthInfos[user]
	if merged && !pki.IsAdmin(login.ClientCertificateData) {
		return fmt.Errorf("it has a user %s that Slipway did not write: rename that one first", user)
	}
	theirs.AuthInfos[user] = ours.AuthInfos[user]
	for name, cluster := range ours.Clusters {
		context, taken := theirs.Contexts[name]
		mine := merged && taken && context.AuthInfo == user
		if old, ok := theirs.Clusters[name]; ok && !mine && !bytes.Equal(old.CertificateAuthorityData, cluster.CertificateAuthorityData) {
			return fmt.Errorf("it has another cluster named %s: rename that one first", name)
		} else if !ok || mine {
			theirs.Clusters[name] = cluster
		}
		if !taken {
			theirs.Contexts[name] = ours.Contexts[name]
		}
	}
	if theirs.CurrentContext == "" {
		theirs.CurrentContext = ours.CurrentContext
	}
	if _, err := os.Stat(file); err != nil {
		return clientcmd.WriteToFile(*theirs, file)
	}
	if content, err = clientcmd.Write(*theirs); err != nil {
		return err
	}
	return rewrite(file, content)
}
