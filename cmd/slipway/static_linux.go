//go:build cgo

//go:debug netdns=go

package main

// A plain `go build` turns cgo on for net and os/user; this keeps the binary static all the same.

// #cgo LDFLAGS: -static
import "C"
