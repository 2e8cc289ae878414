package ports

import "fmt"

// EtcdHealthURL gives 200 on a host whose etcd member has a quorum behind it.
func EtcdHealthURL() string { return fmt.Sprintf("http://127.0.0.1:%d/readyz", EtcdHealth) }

// APIHealthURL gives 200 on a host whose API server is ready.
func APIHealthURL(port int) string { return fmt.Sprintf("https://127.0.0.1:%d/readyz", port) }

// KubeletHealthURL gives 200 on a host whose kubelet works.
func KubeletHealthURL() string { return fmt.Sprintf("http://127.0.0.1:%d/healthz", KubeletHealth) }

// ControllerHealthURL gives 200 on a host whose controller manager or scheduler, by its port, works.
func ControllerHealthURL(port int) string { return fmt.Sprintf("https://127.0.0.1:%d/healthz", port) }
