package image

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"slipway/internal/artifact/download"
	"slipway/internal/progress"
	"slipway/internal/release"
)

// Pull fetches an image, with the credentials that `docker login` left, if any. A reference may
// start with http:// for a registry without TLS. Layers go to dir, where a later call resumes them.
func Pull(ctx context.Context, client download.Client, reference string, p release.Platform, dir string, task progress.Task) (v1.Image, error) {
	var options []name.Option
	reference, plain := strings.CutPrefix(strings.TrimPrefix(reference, "https://"), "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(reference, options...)
	if err != nil {
		return nil, err
	}
	repo := ref.Context()
	auth, err := authn.Resolve(ctx, authn.DefaultKeychain, repo)
	if err != nil {
		return nil, err
	}
	session, err := transport.NewWithContext(ctx, repo.Registry, auth, transport.NewRetry(client.HTTP.Transport), []string{repo.Scope(transport.PullScope)})
	if err != nil {
		return nil, err
	}
	img, err := remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(session), remote.WithPlatform(v1.Platform{OS: p.OS, Architecture: p.Arch}))
	if err != nil {
		return nil, err
	}
	// A mirror filled by `docker push` holds one platform, which is served whichever is asked for.
	config, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	if got := (release.Platform{OS: config.OS, Arch: config.Architecture}); got != p {
		return nil, fmt.Errorf("the image is for %s, not %s", got, p)
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}

	// The library would fetch layers too, but not resume them in a later run.
	client.HTTP = &http.Client{Transport: session}
	pulled := &onDisk{Image: img}
	for _, l := range manifest.Layers {
		path := filepath.Join(dir, l.Digest.Hex)
		url := fmt.Sprintf("%s://%s/v2/%s/blobs/%s", repo.Scheme(), repo.RegistryStr(), repo.RepositoryStr(), l.Digest)
		if err := client.File(ctx, url, l.Digest.Hex, path, task); err != nil {
			return nil, err
		}
		layer, err := partial.CompressedToLayer(layerFile{l, path})
		if err != nil {
			return nil, err
		}
		pulled.layers = append(pulled.layers, layer)
	}
	return pulled, nil
}

// onDisk is an image whose layers have been downloaded.
type onDisk struct {
	v1.Image
	layers []v1.Layer
}

func (i *onDisk) Layers() ([]v1.Layer, error) { return i.layers, nil }

// layerFile is a layer byte for byte as its registry has it, compressed or not.
type layerFile struct {
	listed v1.Descriptor
	path   string
}

func (l layerFile) Digest() (v1.Hash, error)            { return l.listed.Digest, nil }
func (l layerFile) Size() (int64, error)                { return l.listed.Size, nil }
func (l layerFile) MediaType() (types.MediaType, error) { return l.listed.MediaType, nil }
func (l layerFile) Compressed() (io.ReadCloser, error)  { return os.Open(l.path) }
