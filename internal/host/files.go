package host

import (
	"archive/tar"
	"bufio"
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// A Delivery is files on their way to a host.
type Delivery struct {
	plan.Put
	// NewStamp is the content of the host's stamp, if it is to get one.
	NewStamp []byte
	// Suffix ends each file's name until Commit, and keeps one run's files apart from another's.
	Suffix string
	// Streamed are those of the programs that Send carries. The host fetches the rest from others.
	Streamed []plan.Program
}

// A Source opens a program on the operator's machine.
type Source func(plan.Program) (io.ReadCloser, error)

// Send is one tar stream. A stream that is cut changes nothing that a unit reads.
func (w *writer) Send(ctx context.Context, d Delivery, source Source) error {
	stream, sink := io.Pipe()
	defer func() { _ = stream.Close() }()
	go func() { sink.CloseWithError(d.writeTar(sink, source)) }()
	_, err := w.output(ctx, "receive files", w.receiving(d).String(), stream)
	return err
}

func (w *writer) receiving(d Delivery) *script {
	s := newScript()
	s.raw("exclusive")
	if d.Stamp {
		s.raw(record.WriteScript(layout.Stamp, d.NewStamp))
	}
	s.raw(`mkdir -p "$applied" "$pending" "$good" "$software"`)
	for _, f := range d.Files {
		if _, ours := w.facts.Files[f.Path]; ours {
			s.run("make_folder", path.Dir(f.Path))
			s.run("sweep", f.Path)
		} else {
			s.run("adopt", f.Path)
		}
	}
	var folders []string
	for _, p := range d.Programs {
		s.run("sweep", p.Path)
		folders = append(folders, path.Dir(p.Path))
	}
	s.each("mkdir -p", slices.Compact(folders))
	// The lock is for the lists above; a sender that has frozen must not keep it.
	s.raw("exec 8>&-\ntar -xpf - -C / -b 2048 --warning=no-timestamp && exit")
	// What has filled a disk must not stay on it.
	for _, p := range d.Programs {
		s.run("rm -f", p.Path+d.Suffix)
	}
	s.raw("exit 1")
	return s
}

func (d Delivery) writeTar(w io.Writer, source Source) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	archive := tar.NewWriter(buffered)
	for _, f := range d.Files {
		header := &tar.Header{
			Name: f.Path[1:] + d.Suffix, Mode: int64(f.Mode), Size: int64(len(f.Content)), ModTime: time.Now(),
		}
		if f.Link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.Link
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.Content); err != nil {
			return err
		}
	}
	for _, p := range d.Streamed {
		if err := d.writeProgram(archive, p, source); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (d Delivery) writeProgram(archive *tar.Writer, p plan.Program, source Source) error {
	content, err := source(p)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	header := &tar.Header{
		Name: p.Path[1:] + d.Suffix, Mode: 0o755, Size: p.Size, ModTime: time.Unix(layout.SoftwareTime, 0),
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyBuffer(archive, content, make([]byte, 1<<20))
	return err
}

func (w *writer) Commit(ctx context.Context, d Delivery) error {
	s := newScript()
	s.raw("exclusive")
	var durable, landed []string
	// The marks go first: a run that dies before the restart leaves them for the next.
	for _, unit := range d.Stale {
		s.run("touch", layout.Pending+"/"+unit)
	}
	if len(d.Stale) > 0 {
		durable = append(durable, layout.Pending)
	}
	for _, f := range d.Files {
		// A new file that a crash empties is only drift; one that replaces another must be whole.
		if _, ours := w.facts.Files[f.Path]; ours && f.Link == "" {
			durable = append(durable, f.Path+d.Suffix)
		}
		landed = append(landed, f.Path)
	}
	// The IDs stay out of the log, where they would let a reader test guesses at a secret.
	if ids := w.newContentIDs(d.Files); len(ids) > 0 {
		s.raw("(umask 077; echo " + strings.Join(ids, " ") + " >>" + layout.Written + ")")
	}
	s.each("sync", durable)
	for _, p := range d.Programs {
		landed = append(landed, p.Path)
	}
	for _, file := range landed {
		s.run("mv -fT", file+d.Suffix, file)
	}
	if w.facts.SELinux {
		// /opt is not a place for programs in the policy, so systemd could not start them.
		s.raw(`chcon -R -h -t bin_t "$software"`)
	}
	if slices.ContainsFunc(landed, isReadBySystemd) {
		s.raw("systemctl daemon-reload")
	}
	return w.run(ctx, "move files into place", s)
}

func isReadBySystemd(file string) bool { return strings.HasPrefix(file, layout.UnitDir+"/") }

// newContentIDs returns what the host's list of written contents lacks. A new list begins with the files
// that are there, since an earlier release wrote them.
func (w *writer) newContentIDs(files []desired.File) (ids []string) {
	for _, f := range files {
		ids = append(ids, facts.ContentID(f.Path, f.Content))
	}
	if w.facts.Written == nil {
		for name, f := range w.facts.Files {
			ids = append(ids, facts.ContentID(name, f.Content))
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return w.facts.Written[id] })
}

func (w *writer) ImportImages(ctx context.Context, archives []string) error {
	// They are pinned, since the kubelet could not pull them again after collecting them.
	// containerd unpacks an image for its first container.
	const command = layout.Ctr + " -n k8s.io images import --local --no-unpack" +
		" --label io.cri-containerd.pinned=pinned --label io.cri-containerd.image=managed"
	s := newScript()
	for _, archive := range archives {
		s.run(command, archive)
	}
	return w.run(ctx, "import images", s)
}

func (w *writer) Tidy(ctx context.Context, a plan.Tidy) error {
	s := newScript()
	s.raw("exclusive")
	for _, unit := range a.Units {
		s.run("retire", unit)
	}
	for _, file := range a.Files {
		s.run("remove_ours", file)
	}
	s.each("rm -rf --one-file-system", a.Folders)
	if slices.ContainsFunc(a.Files, isReadBySystemd) {
		s.raw("systemctl daemon-reload")
	}
	return w.run(ctx, "tidy", s)
}
