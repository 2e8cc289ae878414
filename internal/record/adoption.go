package record

import (
	"crypto/sha256"
	"fmt"
)

// An Adoption is what Slipway found when it took a cluster over from kubeadm. It is never changed in place.
type Adoption struct {
	Stage AdoptionStage `json:"stage"`
	// Versions has those of the components that kubeadm's files go with. A host that has moved on cannot go back.
	Versions map[string]string `json:"versions"`
	// Keys is the digest of the keys that kubeadm's files go with.
	Keys string `json:"keys"`
}

// An AdoptionStage says which way the hosts are going.
type AdoptionStage string

// The stages.
const (
	TakingOver  AdoptionStage = "takingOver"
	Adopted     AdoptionStage = "adopted"
	HandingBack AdoptionStage = "handingBack"
)

// At returns a copy at another stage. That of no adoption is none.
func (a *Adoption) At(stage AdoptionStage) *Adoption {
	if a == nil {
		return nil
	}
	next := *a
	next.Stage = stage
	return &next
}

// Version returns the one that a component had at the adoption. Without an adoption it is empty.
func (a *Adoption) Version(component string) string {
	if a == nil {
		return ""
	}
	return a.Versions[component]
}

// Stage returns that of a record's adoption. It is empty for no record, and for a cluster that Slipway made.
func (r *Record) Stage() AdoptionStage {
	if r == nil || r.Adoption == nil {
		return ""
	}
	return r.Adoption.Stage
}

// SharedWithKubeadm reports whether some of the cluster's hosts may be kubeadm's now.
func (r *Record) SharedWithKubeadm() bool { return r.Stage() == TakingOver || r.Stage() == HandingBack }

// Digest tells these keys from any others, and gives nothing of them away.
func (k Keys) Digest() string { return fmt.Sprintf("%.16x", sha256.Sum256(encode(k))) }
