package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/pki"
)

func (a *app) kubeconfig() *cobra.Command {
	var merge bool
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print an administrator's kubeconfig, or add it to your own",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(false)
			if err != nil {
				return err
			}
			content, err := c.Kubeconfig(cmd.Context())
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
			return printf("Added %s to %s. Switch to it with `kubectl config use-context %[1]s`.\n", c.Name(), file)(a.Out)
		},
	}
	cmd.Flags().BoolVar(&merge, "merge", false, "add it to $KUBECONFIG or ~/.kube/config instead")
	return a.specFlags(cmd)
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
