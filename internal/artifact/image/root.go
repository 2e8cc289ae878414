package image

import (
	"archive/tar"
	"bytes"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"slipway/internal/release"
)

// config runs the first program as a user other than root, unless the image is a set of commands.
func config(r release.Recipe) v1.Config {
	c := v1.Config{Entrypoint: []string{"/" + programPath(r, 0)}, User: "65532:65532", WorkingDir: "/"}
	if r.Root != nil {
		c.Env = append([]string{"PATH=/bin"}, r.Root.Env...)
		if len(r.Root.Commands) > 0 {
			c.Entrypoint, c.Cmd, c.User = nil, []string{"sh"}, ""
		}
	}
	return c
}

func programPath(r release.Recipe, i int) string {
	if r.Root == nil {
		return r.Files[i]
	}
	return "bin/" + r.Files[i]
}

// pack makes an image's one layer.
func pack(r release.Recipe, programs, extras []string) ([]byte, error) {
	var out bytes.Buffer
	l := layer{archive: tar.NewWriter(&out), folders: map[string]bool{".": true}}
	for i, from := range programs {
		l.file(programPath(r, i), from)
	}
	if r.Root != nil {
		for i, e := range r.Root.Extras {
			l.file(e.Path, extras[i])
		}
		for _, command := range r.Root.Commands {
			l.add(tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + command, Linkname: r.Files[0], Mode: 0o777})
		}
		l.add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777})
	}
	if l.err != nil {
		return nil, l.err
	}
	err := l.archive.Close()
	return out.Bytes(), err
}

// A layer is a tar archive that keeps its first error.
type layer struct {
	archive *tar.Writer
	folders map[string]bool
	err     error
}

// add writes a header, after those of the folders above it.
func (l *layer) add(h tar.Header) {
	if dir := path.Dir(h.Name); !l.folders[dir] {
		l.folders[dir] = true
		l.add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755})
	}
	if l.err == nil {
		l.err = l.archive.WriteHeader(&h)
	}
}

func (l *layer) file(name, from string) {
	content, err := os.ReadFile(from)
	if err != nil {
		l.err = err
		return
	}
	if l.add(tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); l.err == nil {
		_, l.err = l.archive.Write(content)
	}
}
