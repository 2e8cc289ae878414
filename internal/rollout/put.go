package rollout

import (
	"archive/tar"
	"bufio"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/topology"
)

// put sends one tar stream, whose entries land beside their places, and only when all
// have arrived renames them. A cut stream therefore changes nothing that a unit reads.
func (r *Rollout) put(ctx context.Context, h *topology.Host, a plan.Put, task progress.Task) error {
	if !a.Stamp && len(a.Files)+len(a.Programs) == 0 {
		return nil
	}
	first := a
	var borrowed, missed []plan.Program
	first.Programs, borrowed = r.divide(h, a.Programs)
	err := r.send(ctx, h, r.receiveScript(h, a), first, task)
	r.depot.arrived(h, first.Programs, err == nil)
	if err == nil && len(borrowed) > 0 {
		missed, err = r.borrow(ctx, h, borrowed, task)
	}
	if rest := (plan.Put{Programs: missed}); err == nil && len(missed) > 0 {
		err = r.send(ctx, h, r.receiveScript(h, rest), rest, task)
		r.depot.arrived(h, missed, err == nil)
	}
	if err != nil {
		return err
	}
	return r.sh(ctx, h, r.commitScript(h, a))
}

func (r *Rollout) send(ctx context.Context, h *topology.Host, script string, a plan.Put, task progress.Task) error {
	if err := r.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.transfers.Release(1)
	stream, sink := io.Pipe()
	defer func() { _ = stream.Close() }()
	go func() { sink.CloseWithError(r.writeTar(sink, a, task)) }()
	_, err := r.shell(h).Run(ctx, script, stream)
	return err
}

func (r *Rollout) receiveScript(h *topology.Host, a plan.Put) string {
	s := newScript()
	s.raw("exclusive")
	if a.Stamp {
		s.raw(record.WriteScript(layout.Stamp, r.store.Current().Stamp(h.Name)))
	}
	s.raw(`mkdir -p "$applied" "$pending" "$good" "$software"`)
	var folders []string
	for _, f := range a.Files {
		if _, ours := h.Facts.Files[f.Path]; ours {
			s.run("make_folder", path.Dir(f.Path))
			s.run("sweep", f.Path)
		} else {
			s.run("adopt", f.Path)
		}
	}
	for _, p := range a.Programs {
		s.run("sweep", p.Path)
		folders = append(folders, path.Dir(p.Path))
	}
	s.each("mkdir -p", slices.Compact(folders))
	// The lock is for the lists above; a sender that has frozen must not keep it.
	s.raw("exec 8>&-\ntar -xpf - -C / -b 2048 --warning=no-timestamp && exit")
	// What has filled a disk must not stay on it.
	for _, p := range a.Programs {
		s.run("rm -f", p.Path+r.suffix)
	}
	s.raw("exit 1")
	return s.String()
}

func (r *Rollout) commitScript(h *topology.Host, a plan.Put) string {
	s := newScript()
	s.raw("exclusive")
	var durable, landed []string
	// The marks go first: a run that dies before the restart leaves them for the next.
	for _, unit := range a.Stale {
		s.run("touch", layout.Pending+"/"+unit)
	}
	if len(a.Stale) > 0 {
		durable = append(durable, layout.Pending)
	}
	for _, f := range a.Files {
		// A new file that a crash empties is only drift; one that replaces another must be whole.
		if _, ours := h.Facts.Files[f.Path]; ours && f.Link == "" {
			durable = append(durable, f.Path+r.suffix)
		}
		landed = append(landed, f.Path)
	}
	s.each("sync", durable)
	for _, p := range a.Programs {
		landed = append(landed, p.Path)
	}
	for _, file := range landed {
		s.run("mv -fT", file+r.suffix, file)
	}
	if h.Facts.SELinux {
		// /opt is not a place for programs in the policy, so systemd could not start them.
		s.raw(`chcon -R -h -t bin_t "$software"`)
	}
	if slices.ContainsFunc(a.Files, func(f desired.File) bool { return path.Dir(f.Path) == layout.UnitDir }) {
		s.raw("systemctl daemon-reload")
	}
	return s.String()
}

func (r *Rollout) writeTar(w io.Writer, a plan.Put, task progress.Task) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	archive := tar.NewWriter(buffered)
	for _, f := range a.Files {
		header := &tar.Header{Name: f.Path[1:] + r.suffix, Mode: int64(f.Mode), Size: int64(len(f.Content)), ModTime: time.Now()}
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
	var sent, total int64
	for _, p := range a.Programs {
		total += p.Size
	}
	for _, p := range a.Programs {
		task.Update(fmt.Sprintf("%d of %d MB, %s", sent>>20, total>>20, p.Ref.Component))
		if err := r.writeProgram(archive, p); err != nil {
			return err
		}
		sent += p.Size
		r.Sent.Add(p.Size)
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (r *Rollout) writeProgram(archive *tar.Writer, p plan.Program) error {
	blob, err := r.Open(p)
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	if err := archive.WriteHeader(&tar.Header{Name: p.Path[1:] + r.suffix, Mode: 0o755, Size: p.Size, ModTime: time.Unix(layout.SoftwareTime, 0)}); err != nil {
		return err
	}
	_, err = io.CopyBuffer(archive, blob, make([]byte, 1<<20))
	return err
}

func (r *Rollout) importImages(ctx context.Context, h *topology.Host, a plan.ImportImages) error {
	s := newScript()
	for _, archive := range a.Archives {
		// Pinned, since the kubelet could not pull these again after collecting them. containerd unpacks an image for its first container.
		s.run(layout.Ctr+" -n k8s.io images import --local --no-unpack --label io.cri-containerd.pinned=pinned --label io.cri-containerd.image=managed", archive)
	}
	return r.sh(ctx, h, s.String())
}

func (r *Rollout) tidy(ctx context.Context, h *topology.Host, a plan.Tidy) error {
	s := newScript()
	s.raw("exclusive")
	for _, unit := range a.Units {
		s.run("retire", unit)
	}
	for _, file := range a.Files {
		s.run("disown", file)
	}
	s.each("rm -rf --one-file-system", a.Folders)
	if len(a.Units) > 0 {
		s.raw("systemctl daemon-reload")
	}
	return r.sh(ctx, h, s.String())
}
