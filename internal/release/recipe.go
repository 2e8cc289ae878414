package release

import (
	"slices"
	"strings"
)

// A Platform is an operating system and a processor, in Go's words.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// A Recipe says how to obtain one component. Exactly one of its fields from Download on is set.
// The cache files results under a digest of its JSON, so a new field must be omitted when zero.
type Recipe struct {
	Component string
	Version   string
	Platform  Platform
	// Files are the programs to keep. Dir is their folder in the archive, image or package.
	Files []string
	Dir   string `json:",omitzero"`
	// Image says that the result is a container image. Where one is assembled, it runs Files[0].
	Image bool `json:",omitzero"`
	// Root, where set, makes an assembled image more than its programs.
	Root *Root `json:",omitzero"`

	Download *Download `json:",omitzero"`
	Pull     *Pull     `json:",omitzero"`
	Conda    *Conda    `json:",omitzero"`
	Debian   *Debian   `json:",omitzero"`
	Build    *Build    `json:",omitzero"`
	Module   *Module   `json:",omitzero"`
}

// A Download is a release file: a gzipped tar if it is named as one, else the program itself.
type Download struct {
	URL string
	// Sums is the URL of its published SHA-256: a bare digest, or lines as sha256sum prints them.
	Sums string
	// SHA256, if set, stands in for that.
	SHA256 string `json:",omitzero"`
}

// A Pull is an image in a registry.
type Pull struct {
	Reference string
	// SHA256, if set, is the digest that the image's index or manifest must have.
	SHA256 string `json:",omitzero"`
}

// A Module is a Go module's zip file, with its hash as go.sum has it.
type Module struct{ URL, Sum string }

// A Conda is one exact conda-forge package, at the recipe's version.
type Conda struct {
	Package, Build, SHA256 string
	// Libraries come with the programs, as further files.
	Libraries []Library `json:",omitzero"`
}

// A Library is a shared library from a conda-forge package, which hosts may lack or have too old.
type Library struct{ File, Package, Version, Build, SHA256 string }

// A Debian is one exact Debian package.
type Debian struct {
	// URLs are tried in order.
	URLs   []string
	SHA256 string
}

// A Root is a small file system: the programs in /bin, which is the PATH, and a /tmp.
type Root struct {
	Extras []Extra  `json:",omitzero"`
	Env    []string `json:",omitzero"`
	// Commands are links in /bin to the first program. Such an image runs as root, without an entrypoint.
	Commands []string `json:",omitzero"`
}

// An Extra puts a conda-forge package's File at Path in an image.
type Extra struct{ Path, File, Package, Version, Build, SHA256 string }

// A Build compiles programs within one of Slipway's build modules, whose go.mod pins their source.
type Build struct {
	Module string
	// Packages are the main packages, in the order of the recipe's Files.
	Packages []string
	// Stamps are the linker's -X settings.
	Stamps []string `json:",omitzero"`
	// Without lists blank imports to leave out of the main packages.
	Without []string `json:",omitzero"`
}

// Origin says where the files come from; "" for a version that its source cannot give.
func (r Recipe) Origin() string {
	switch {
	case r.Download != nil:
		return r.Download.URL
	case r.Pull != nil:
		return r.Pull.Reference
	case r.Conda != nil:
		return "conda-forge " + r.Conda.Package + " " + r.Conda.Build
	case r.Debian != nil:
		return r.Debian.URLs[0]
	case r.Module != nil:
		return r.Module.URL
	case r.Build != nil:
		return "go build " + strings.Join(r.Build.Packages, " ")
	}
	return ""
}

// AsFirstRelease returns the recipe without the files that later releases have added to it.
func (r Recipe) AsFirstRelease() Recipe {
	r.Files = slices.DeleteFunc(slices.Clone(r.Files), func(name string) bool { return name == Bandwidth })
	return r
}

// checkedAgainst gives a new upstream recipe the digest that the spec pins, which may be none.
func (r Recipe) checkedAgainst(digest string) Recipe {
	if r.Download != nil {
		r.Download.SHA256 = digest
	}
	if r.Pull != nil {
		r.Pull.SHA256 = digest
	}
	return r
}

// github is a file of a GitHub release, beside a file of checksums. dir is the programs' folder in it.
func github(repo, version, file, sums, dir string) Recipe {
	base := "https://github.com/" + repo + "/releases/download/v" + version + "/"
	return Recipe{Dir: dir, Download: &Download{URL: base + file, Sums: base + sums}}
}

func pull(reference string) Recipe { return Recipe{Pull: &Pull{Reference: reference}} }

// compiled is a build in a module. Without a module the recipe has no origin: that version cannot be made.
func compiled(module string, b Build) Recipe {
	if module == "" {
		return Recipe{}
	}
	b.Module = module
	return Recipe{Build: &b}
}
