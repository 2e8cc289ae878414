// Package artifact obtains a release's programs and images, from either source, through one cache.
package artifact

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// ImageFile names the one file of an image: an archive for `ctr images import`.
const ImageFile = "image.tar"

// A Ref asks for a component. Arch is amd64 or arm64; for kubectl and helm also as in darwin/arm64.
type Ref struct{ Component, Arch string }

// Compare orders by component, then by architecture.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Component, other.Component), cmp.Compare(r.Arch, other.Arch))
}

// A File is one program or image archive.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Path is the blob in the cache. Cache.Open reads it with a check.
	Path string `json:"-"`
}

// An Artifact is a component's files for one architecture.
type Artifact struct {
	Component string `json:"component"`
	Version   string `json:"version"`
	Arch      string `json:"arch"`
	Files     []File `json:"files"`
	// Image is the full reference that importing ImageFile creates, and empty for programs.
	Image string `json:"image,omitempty"`
	// ID is 12 hex digits that change when any file does.
	ID string `json:"id"`
}

// Without returns the artifact as it would be if its recipe lacked one file.
func (a Artifact) Without(name string) Artifact {
	a.Files = slices.DeleteFunc(slices.Clone(a.Files), func(f File) bool { return f.Name == name })
	a.ID = identify(a.Files)
	return a
}

// A Set holds the artifacts that were asked for.
type Set map[Ref]Artifact

func identify(files []File) string {
	var list []byte
	for _, f := range files {
		list = fmt.Appendf(list, "%s  %s\n", f.SHA256, f.Name)
	}
	return shortDigest(list)
}

func shortDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}
