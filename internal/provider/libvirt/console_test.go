package libvirt

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
)

func TestADownloadThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deadlock := make(chan error)
		defer close(deadlock)
		_, err := downloadInTime(t.Context(), func(io.Writer) error { return <-deadlock })
		if !errors.Is(err, errDownloadStuck) {
			t.Errorf("got %v", err)
		}
	})
}
