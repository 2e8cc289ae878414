//go:build !linux

package local

import (
	"context"
	"errors"
	"io"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

var errNeedsLinux = errors.New("the local provider needs Linux: run Slipway in a Linux virtual machine, or choose another provider")

// New says that the provider needs Linux.
func New(*spec.Cluster, Options) (provider.Provider, error) { return nil, errNeedsLinux }

// Prepare says that the provider needs Linux.
func Prepare(context.Context, Options) error { return errNeedsLinux }

// ImageName is that of no image.
func ImageName() string { return "" }

// PackImage says that the provider needs Linux.
func PackImage(context.Context, Options, io.Writer) error { return errNeedsLinux }

// UnpackImage says that the provider needs Linux.
func UnpackImage(context.Context, Options, io.Reader) error { return errNeedsLinux }
