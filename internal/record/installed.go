package record

import (
	"cmp"
	"path"
	"slices"

	"slipway/internal/artifact"
)

// An Object identifies a Kubernetes object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o Object) String() string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// Same reports whether two references lead to one object, though they are written differently.
func (o Object) Same(other Object) bool {
	return o.Kind == other.Kind && o.Name == other.Name && path.Dir(o.APIVersion) == path.Dir(other.APIVersion) &&
		cmp.Or(o.Namespace, "default") == cmp.Or(other.Namespace, "default")
}

// A Release identifies a Helm release.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r Release) String() string { return r.Namespace + "/" + r.Name }

// A Chart is a release with the hash of its last good install, which is empty while one is under way.
type Chart struct {
	Release
	Hash string `json:"hash"`
}

// Software is one installed artifact. With it, a plan needs no cache.
type Software struct {
	Component string `json:"component"`
	Version   string `json:"version"`
	Arch      string `json:"arch"`
	ID        string `json:"id"`
	// Pin is the digest that the spec asked for.
	Pin   string         `json:"pin,omitempty"`
	Image string         `json:"image,omitempty"`
	Files []SoftwareFile `json:"files"`
}

// A SoftwareFile is one file of an artifact.
type SoftwareFile struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// SoftwareOf describes an artifact from the cache.
func SoftwareOf(a artifact.Artifact) Software {
	s := Software{Component: a.Component, Version: a.Version, Arch: a.Arch, ID: a.ID, Image: a.Image}
	for _, f := range a.Files {
		s.Files = append(s.Files, SoftwareFile{Name: f.Name, SHA256: f.SHA256, Size: f.Size})
	}
	return s
}

// Ref is the artifact's name in the cache.
func (s Software) Ref() artifact.Ref { return artifact.Ref{Component: s.Component, Arch: s.Arch} }

// Has reports whether the artifact has a file.
func (s Software) Has(name string) bool {
	return slices.ContainsFunc(s.Files, func(f SoftwareFile) bool { return f.Name == name })
}

// Installed returns the record's first entry for a component, which is zero if it has none.
func (r *Record) Installed(component string) Software {
	for _, s := range r.Software {
		if s.Component == component {
			return s
		}
	}
	return Software{}
}
