// Package image pulls, assembles and archives container images.
package image

import (
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"slipway/internal/release"
)

// Assemble makes an image of the programs at paths, and of its root's files at extras.
// The same files give the same image. Its reference names its content, under a domain that
// never resolves, so that a host cannot be handed something else by that name.
func Assemble(r release.Recipe, paths, extras []string) (img v1.Image, reference string, err error) {
	layer, err := pack(r, paths, extras)
	if err != nil {
		return nil, "", err
	}
	img, err = mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: r.Platform.OS, Architecture: r.Platform.Arch, RootFS: v1.RootFS{Type: "layers"},
		Config: config(r),
	})
	if err != nil {
		return nil, "", err
	}
	// Not compressed: a compressor's output may change with the Go that built Slipway.
	if img, err = mutate.AppendLayers(img, static.NewLayer(layer, types.DockerUncompressedLayer)); err != nil {
		return nil, "", err
	}
	id, err := img.ConfigName()
	if err != nil {
		return nil, "", err
	}
	return img, fmt.Sprintf("slipway.invalid/%s:%s-%.12s", r.Component, r.Version, id.Hex), nil
}

// Write writes an archive that `ctr images import` loads under the reference.
func Write(w io.Writer, reference string, img v1.Image) error {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return err
	}
	return tarball.Write(tag, img, w)
}
