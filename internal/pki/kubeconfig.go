package pki

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"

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

const (
	certificateKey = "client-certificate-data: "
	privateKey     = "client-key-data: "
)

// Kubeconfig returns a kubeconfig that holds its credentials. The first context is the current one.
// It is written and read as text: a YAML library would take most of a large cluster's planning.
func (a *Authority) Kubeconfig(user string, pair record.KeyPair, contexts ...Context) []byte {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	file := fmt.Appendf(make([]byte, 0, 2560), "apiVersion: v1\nkind: Config\ncurrent-context: %q\nclusters:\n", contexts[0].Name)
	for _, c := range contexts {
		file = fmt.Appendf(file, "- name: %q\n  cluster:\n    server: %s\n    certificate-authority-data: %s\n", c.Name, c.URL(), encode(a.Bundle))
		if c.ServerName != "" {
			file = fmt.Appendf(file, "    tls-server-name: %s\n", c.ServerName)
		}
	}
	file = append(file, "contexts:\n"...)
	for _, c := range contexts {
		file = fmt.Appendf(file, "- name: %q\n  context: {cluster: %[1]q, user: %q}\n", c.Name, user)
	}
	return fmt.Appendf(file, "users:\n- name: %q\n  user:\n    %s%s\n    %s%s\n", user, certificateKey, encode(pair.Cert), privateKey, encode(pair.Key))
}

// KubeconfigPair returns the credentials in a kubeconfig, or none if it is damaged.
func KubeconfigPair(file []byte) record.KeyPair {
	value := func(key string) string {
		_, rest, _ := bytes.Cut(file, []byte(key))
		line, _, _ := bytes.Cut(rest, []byte("\n"))
		decoded, _ := base64.StdEncoding.AppendDecode(nil, line) // what is damaged parses as no certificate
		return string(decoded)
	}
	return record.KeyPair{Cert: value(certificateKey), Key: value(privateKey)}
}
