package libvirt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"slipway/internal/progress"
)

const gib = 1 << 30

// A pool is where the cluster's volumes are. Others may have theirs there too.
type pool struct {
	virt.StoragePool
	api  *virt.Libvirt
	path string
	// prefix has the UID, and starts the name of each volume of the cluster's.
	prefix string
}

// openPool starts the pool, and with create defines it if need be. Without, it returns nil for one that is not there.
func (s *session) openPool(create bool) (*pool, error) {
	found, err := s.api.StoragePoolLookupByName(s.site.Pool)
	switch absent := is(err, virt.ErrNoStoragePool); {
	case absent && !create:
		return nil, nil
	case absent:
		found, err = s.api.StoragePoolDefineXML(define("pool", struct{ Name, Path string }{s.site.Pool, cmp.Or(s.cfg.PoolPath, "/var/lib/libvirt/images/"+s.site.Pool)}), 0)
	}
	if err != nil {
		return nil, err
	}
	if active, _ := s.api.StoragePoolIsActive(found); active != 1 { // starting it says why not
		var flags virt.StoragePoolCreateFlags
		if s.site.OwnPool {
			flags, err = virt.StoragePoolCreateWithBuild, s.api.StoragePoolSetAutostart(found, 1)
		}
		if err := errors.Join(err, done(s.api.StoragePoolCreate(found, flags))); err != nil {
			return nil, fmt.Errorf("start pool %s: %w", found.Name, err)
		}
	}
	var parsed struct {
		Path string `xml:"target>path"`
	}
	definition, err := s.api.StoragePoolGetXMLDesc(found, 0)
	if err == nil {
		err = xml.Unmarshal([]byte(definition), &parsed)
	}
	// It fails while another call builds a volume, and is only needed for the consoles' logs.
	_ = s.api.StoragePoolRefresh(found, 0)
	return &pool{found, s.api, parsed.Path, fmt.Sprintf("slipway-%.4x.", sha256.Sum256([]byte(s.uid)))}, err
}

// files starts the name of each of a machine's volumes.
func (p *pool) files(machine string) string { return p.prefix + machine + "." }

func (p *pool) has(name string) bool {
	_, err := p.api.StorageVolLookupByName(p.StoragePool, name)
	return err == nil
}

type volume struct {
	Name, Format     string
	Size             int64
	Base, BaseFormat string
}

// create replaces what a killed run left under the volume's name, and fills it if there is content.
func (p *pool) create(v volume, content io.Reader) error {
	if old, err := p.api.StorageVolLookupByName(p.StoragePool, v.Name); err == nil {
		if err := done(p.api.StorageVolDelete(old, 0)); err != nil {
			return err
		}
	}
	created, err := p.api.StorageVolCreateXML(p.StoragePool, define("volume", v), 0)
	if err == nil && content != nil {
		err = p.api.StorageVolUpload(created, content, 0, uint64(v.Size), 0)
	}
	if err != nil {
		return fmt.Errorf("volume %s: %w; check the room in pool %s", v.Name, err, p.Name)
	}
	return nil
}

// base returns the root volume of a machine, on an image that is sent once for the cluster.
func (s *session) base(ctx context.Context, p *pool, m made) (root volume, err error) {
	name := p.prefix + "_base-" + m.ImageSHA256[:16]
	root = volume{Name: p.files(m.Name) + "root.qcow2", Format: "qcow2", Size: int64(m.Disk) * gib, Base: p.path + "/" + name}
	// An empty volume beside it says that the image is whole, and in which format.
	for _, root.BaseFormat = range []string{"qcow2", "raw"} {
		if p.has(name + ".is-" + root.BaseFormat) {
			return root, nil
		}
	}
	err = progress.Do(s.Progress, "base image", "fetch, check and send "+m.Image, func(task progress.Task) error {
		path, err := s.fetchImage(ctx, m.Image, m.ImageSHA256, task)
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if magic, _ := io.ReadAll(io.NewSectionReader(file, 0, 4)); string(magic) == "QFI\xfb" {
			root.BaseFormat = "qcow2"
		}
		task.Update("sending")
		if err := p.create(volume{Name: name, Format: "raw", Size: info.Size()}, file); err != nil {
			return err
		}
		return p.create(volume{Name: name + ".is-" + root.BaseFormat, Format: "raw", Size: 512}, nil)
	})
	return root, err
}

// deleteAll deletes the volumes whose names start alike, and returns how many others there are.
func (p *pool) deleteAll(prefix string) (others int, err error) {
	all, _, err := p.api.StoragePoolListAllVolumes(p.StoragePool, 1, 0)
	for _, v := range all {
		if !strings.HasPrefix(v.Name, prefix) {
			others++
		} else if err := done(p.api.StorageVolDelete(v, 0)); err != nil {
			return 0, err
		}
	}
	return others, err
}

// deleteStorage removes the pool too, if it was made for the cluster and no one else has come to use it.
func (s *session) deleteStorage() error {
	p, err := s.openPool(false)
	if p == nil || err != nil {
		return err
	}
	if others, err := p.deleteAll(p.prefix); err != nil || others > 0 || !s.site.OwnPool {
		return err
	}
	if err := done(s.api.StoragePoolDestroy(p.StoragePool)); err != nil {
		return err
	}
	_ = s.api.StoragePoolDelete(p.StoragePool, 0) // a folder that is not empty stays
	return done(s.api.StoragePoolUndefine(p.StoragePool))
}
