package release

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
)

// imageReference is an image's name as containerd has it.
func imageReference(image string) string {
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	switch host, _, nested := strings.Cut(image, "/"); {
	case !nested:
		return "docker.io/library/" + image
	case host == "docker.io":
		return imageReference(strings.TrimPrefix(image, "docker.io/"))
	case !strings.ContainsAny(host, ".:") && host != "localhost":
		return "docker.io/" + image
	}
	return image
}

// ImageComponent is the name under which one of the user's own images is a component.
func ImageComponent(image string) string {
	name, _, _ := strings.Cut(path.Base(image), ":")
	return fmt.Sprintf("%s-%.3x", name, sha256.Sum256([]byte(imageReference(image))))
}

// With returns the release with the user's images, which are pulled whatever the source.
func (r Release) With(images []string) Release {
	r.images = images
	return r
}

// imageRecipe returns the recipe of one of the user's images, or an empty one.
func (r Release) imageRecipe(component string, p Platform) Recipe {
	for _, image := range r.images {
		if ImageComponent(image) == component {
			reference := imageReference(image)
			recipe := pull(reference)
			recipe.Component, recipe.Platform, recipe.Image = component, p, true
			recipe.Version = reference[strings.LastIndex(reference, ":")+1:]
			return recipe
		}
	}
	return Recipe{}
}
