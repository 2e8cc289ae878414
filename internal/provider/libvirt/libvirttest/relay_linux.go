package libvirttest

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// An interceptor is asked about each call, and reports whether it is to fail.
type interceptor = func(call string, writes bool) (fails bool)

// Relay serves the daemon of a root at another socket. A call that the installed interceptor
// fails never reaches the daemon, and its connection is cut. Every call counts as one that writes.
func Relay(t *testing.T, root, socket string) (install func(interceptor)) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var installed atomic.Pointer[interceptor]
	fails := func(call string) bool {
		intercept := installed.Load()
		return intercept != nil && *intercept != nil && (*intercept)(call, true)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, filepath.Join(root, "libvirt-sock"), fails)
		}
	}()
	return func(intercept interceptor) { installed.Store(&intercept) }
}

// A header starts each packet of libvirt's protocol.
type header struct{ Length, Program, Version, Procedure, Type, Serial, Status uint32 }

func relay(client net.Conn, socket string, fails func(call string) bool) {
	defer func() { _ = client.Close() }()
	daemon, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer func() { _ = daemon.Close() }()
	go func() { _, _ = io.Copy(client, daemon) }()
	for err == nil {
		var h header
		if binary.Read(client, binary.BigEndian, &h) != nil {
			return
		}
		if isCall := h.Type == 0; isCall && fails(fmt.Sprint("procedure ", h.Procedure)) {
			return
		}
		if err = binary.Write(daemon, binary.BigEndian, h); err == nil {
			_, err = io.CopyN(daemon, client, int64(h.Length)-int64(binary.Size(h)))
		}
	}
}
