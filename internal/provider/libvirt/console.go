package libvirt

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"slipway/internal/provider"
	"slipway/internal/provider/cloudinit"
)

const (
	// keysDisk is the volume to which a machine writes its host keys at its first boot. A log of its console would
	// have to be in the pool to be read, and SELinux does not let libvirt make one there.
	keysDisk     = "keys.raw"
	keysDiskSize = 64 << 10
	publishKeys  = "{ echo '" + cloudinit.KeysBegin + "'; cat /etc/ssh/ssh_host_*_key.pub; " +
		"echo '" + cloudinit.KeysEnd + "'; } | dd of=/dev/disk/by-id/virtio-slipway-keys conv=fsync"

	// downloadLimit is ample for a few kilobytes.
	downloadLimit = 10 * time.Second
	downloadTries = 3
)

var errDownloadStuck = errors.New("the download does not end")

// HostKeys reads them from the machine's disk for that, or from the console's log of one that has none.
// What cannot be read has no keys.
func (l *libvirt) HostKeys(ctx context.Context, m provider.Machine) (keys []string, pending bool) {
	for range downloadTries {
		err := l.with(ctx, func(s *session) error {
			if s.site == nil {
				return nil
			}
			p, err := s.openPool(false)
			if p == nil || err != nil {
				return err
			}
			volume := p.files(m.Name) + keysDisk
			if log := p.files(m.Name) + "console.log"; p.has(log) {
				volume = log
			}
			text, err := p.read(ctx, volume)
			keys, pending = cloudinit.HostKeys(text)
			pending = pending && done(err) == nil
			return err
		})
		if !errors.Is(err, errDownloadStuck) {
			break
		}
	}
	return keys, pending
}

func (p *pool) read(ctx context.Context, name string) (string, error) {
	v, err := p.api.StorageVolLookupByName(p.StoragePool, name)
	if err != nil {
		return "", err
	}
	return downloadInTime(ctx, func(w io.Writer) error { return p.api.StorageVolDownload(v, w, 0, 0, 0) })
}

// downloadInTime gives up on a download that hangs, after which its connection is of no more use. libvirtd sometimes
// marks a stream's end twice. go-libvirt then deadlocks, and not even closing the connection makes the call return.
func downloadInTime(ctx context.Context, download func(io.Writer) error) (string, error) {
	var content strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- download(&content) }()
	select {
	case err := <-ended:
		return content.String(), err
	case <-time.After(downloadLimit):
		return "", errDownloadStuck
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
