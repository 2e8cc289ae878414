package site

import (
	"context"
	"fmt"

	"slipway/internal/provider"
	"slipway/internal/statedir"
)

// Location says where the provider looks. It is "" if that can be only one place.
func (s *Site) Location(ctx context.Context) (where string, err error) {
	if locator, ok := s.provider.(provider.Locator); ok && s.location == "" {
		if where, err = locator.Location(ctx); err != nil {
			return "", err
		}
		s.location = where
	}
	return s.location, nil
}

// locate notes where a cluster has been found. One that is not found must not have been seen elsewhere,
// or `down` would call it gone while it costs money, and `up` would make a second one.
func (s *Site) locate(ctx context.Context, found bool) (string, error) {
	here, err := s.Location(ctx)
	last := s.State.Location()
	switch seenBefore := last.Provider == s.Spec.ProviderName(); {
	case found:
		_ = s.noteLocation(here) // The folder is a cache, and may be one that a command which only reads cannot write.
	case seenBefore && err != nil:
		return "", fmt.Errorf("cluster %s was last seen in %s, and is not found now: %w", s.Spec.Name, last.Where, err)
	case seenBefore && last.Where != here:
		return "", fmt.Errorf("there is no cluster %s in %s, and it was last seen in %s: "+
			"use the credentials and the region that lead there, or delete %s if that cluster is gone or is another",
			s.Spec.Name, here, last.Where, s.State)
	}
	return here, nil
}

func (s *Site) noteLocation(where string) error {
	if where == "" {
		return nil
	}
	return s.State.SaveLocation(statedir.Location{Provider: s.Spec.ProviderName(), Where: where})
}

// ApplyMachines implements rollout.Site.
func (s *Site) ApplyMachines(ctx context.Context, want provider.Want) error {
	if err := s.noteLocation(s.location); err != nil {
		return err
	}
	_, err := s.provider.Apply(ctx, want)
	return err
}
