package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
)

const maxSumsSize = 1 << 20

// Sum returns the SHA-256 digest that the checksum file at address gives for the file name.
func (c Client) Sum(ctx context.Context, address, name string) (digest string, err error) {
	err = c.retry(ctx, address, func() (bool, error) {
		digest, err = c.SumOnce(ctx, address, name)
		return false, err
	})
	return digest, err
}

// SumOnce is Sum without a second try, and without the address in its error.
func (c Client) SumOnce(ctx context.Context, address, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Stall)
	defer cancel()
	response, err := c.get(ctx, address, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxSumsSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxSumsSize {
		return "", final{errors.New("larger than 1 MiB, so not a checksum file")}
	}
	digest, err := findSum(string(text), name)
	if err != nil {
		return "", final{err}
	}
	return digest, nil
}

var sumLine = regexp.MustCompile(`^([[:xdigit:]]{64})(?:\s+\*?(.+))?$`)

// findSum reads a bare digest, or sha256sum's lines among others, such as a PGP signature's.
func findSum(text, name string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	var found string
	for line := range strings.Lines(text) {
		parts := sumLine.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil || (parts[1] != text && path.Base(parts[2]) != name) {
			continue
		}
		digest := strings.ToLower(parts[1])
		if found != "" && found != digest {
			return "", fmt.Errorf("it holds two different checksums for %s", name)
		}
		found = digest
	}
	if found == "" {
		return "", fmt.Errorf("it holds no SHA-256 checksum for %s", name)
	}
	return found, nil
}
