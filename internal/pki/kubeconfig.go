package pki

import (
	"net"
	"strconv"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"slipway/internal/record"
)

// A Context is one way to reach the API.
type Context struct {
	Name string
	Host string
	Port int
	// ServerName, if set, is the name that TLS asks for in place of Host.
	ServerName string
}

// URL returns the server's address.
func (c Context) URL() string { return "https://" + net.JoinHostPort(c.Host, strconv.Itoa(c.Port)) }

// Kubeconfig returns a kubeconfig that holds its credentials. The first context is the current one.
func (a *Authority) Kubeconfig(user string, pair record.KeyPair, contexts ...Context) ([]byte, error) {
	config := clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: contexts[0].Name,
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: user, AuthInfo: clientcmdv1.AuthInfo{
			ClientCertificateData: []byte(pair.Cert), ClientKeyData: []byte(pair.Key),
		}}},
	}
	for _, c := range contexts {
		config.Clusters = append(config.Clusters, clientcmdv1.NamedCluster{Name: c.Name,
			Cluster: clientcmdv1.Cluster{Server: c.URL(), TLSServerName: c.ServerName, CertificateAuthorityData: []byte(a.Bundle)}})
		config.Contexts = append(config.Contexts, clientcmdv1.NamedContext{Name: c.Name,
			Context: clientcmdv1.Context{Cluster: c.Name, AuthInfo: user}})
	}
	return yaml.Marshal(config)
}

// KubeconfigPair returns the credentials in a kubeconfig, or none if it is damaged.
func KubeconfigPair(file []byte) record.KeyPair {
	var config clientcmdv1.Config
	if yaml.Unmarshal(file, &config) != nil || len(config.AuthInfos) == 0 {
		return record.KeyPair{}
	}
	auth := config.AuthInfos[0].AuthInfo
	return record.KeyPair{Cert: string(auth.ClientCertificateData), Key: string(auth.ClientKeyData)}
}
