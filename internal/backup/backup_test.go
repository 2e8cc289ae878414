package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"slipway/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(t *testing.T) (b *Backup, snapshot []byte) {
	snapshot = make([]byte, 100<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(snapshot)
	sum := sha256.Sum256(snapshot)
	snapshot = append(snapshot, sum[:]...)
	b = must(New(t.TempDir(), &record.Record{Format: record.Format, Name: "demo"}, func(w io.Writer) error { _, err := w.Write(snapshot); return err }))
	t.Cleanup(b.Close)
	return b, snapshot
}

func TestNoDamageGoesUnseen(t *testing.T) {
	b, snapshot := sample(t)
	keyFile, dir, random := filepath.Join(t.TempDir(), "key"), t.TempDir(), rand.New(rand.NewPCG(7, 7))
	own, _, err := OwnKey(keyFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, recipients := range [][]age.Recipient{nil, {own}} {
		var file bytes.Buffer
		if err := b.Write(&file, recipients...); err != nil {
			t.Fatal(err)
		}
		read := func(data []byte) (whole bool, err error) {
			got, err := Read(bytes.NewReader(data), dir, func() ([]age.Identity, error) { return ReadIdentities(keyFile, nil) })
			if err != nil {
				return false, err
			}
			defer got.Close()
			return got.Record.Name == "demo" && got.Taken.Equal(b.Taken) && bytes.Equal(must(io.ReadAll(got.Snapshot())), snapshot), nil
		}
		if whole, err := read(file.Bytes()); !whole {
			t.Fatalf("a sound file: %v", err)
		}
		for i := range 60 {
			at := file.Len() - 1 - min(random.IntN(file.Len()), i*i*i)
			if _, err := read(file.Bytes()[:at]); err == nil {
				t.Errorf("a file cut at %d of %d is accepted", at, file.Len())
			}
			changed := bytes.Clone(file.Bytes())
			changed[at] ^= 1 << random.IntN(8)
			if whole, err := read(changed); err == nil && !whole {
				t.Errorf("a change at %d gives other data", at)
			}
		}
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
}

func TestRefusals(t *testing.T) {
	b, _ := sample(t)
	var sealed, newer bytes.Buffer
	err := b.Write(&sealed, must(age.GenerateX25519Identity()).Recipient())
	b.Format++
	if err := errors.Join(err, b.Write(&newer)); err != nil {
		t.Fatal(err)
	}
	for want, file := range map[string]io.Reader{"--identity": &sealed, "use a newer Slipway": &newer, "not a Slipway backup": strings.NewReader("name: demo")} {
		_, err := Read(file, t.TempDir(), func() ([]age.Identity, error) { return []age.Identity{must(age.GenerateX25519Identity())}, nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
