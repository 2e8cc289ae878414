package plan

import (
	"bytes"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
)

// noteEditedFiles tells of each file on a host whose content is not Slipway's, and which the plan overwrites.
func (p *planner) noteEditedFiles(hp *hostPlan) {
	for _, want := range hp.want.Files {
		have, known := hp.Facts.Files[want.Path]
		differs := known && !have.Missing && want.Link == "" && !bytes.Equal(have.Content, want.Content)
		if differs && hp.wasEdited(want.Path, have) {
			p.noteEdit(want.Path+" on "+hp.Name, want.Key)
		}
	}
}

func (hp *hostPlan) wasEdited(path string, have facts.File) bool {
	if written := hp.Facts.Written; written != nil {
		return !written[facts.ContentID(path, have.Content)]
	}
	// A host has no such list until a run writes to it. A unit that was last healthy with the wanted files tells too.
	return slices.ContainsFunc(hp.want.Units, func(u desired.Unit) bool {
		state := hp.Facts.Units[u.Name]
		return state.Applied == u.Hash && !state.Pending && slices.Contains(u.Inputs, path)
	})
}

// isEdited reports whether an object that differs was last applied as it is wanted now.
// A Secret's hash leaves its values out, and so cannot tell.
func isEdited(want desired.Object, live *unstructured.Unstructured) bool {
	appliedAsWanted := live.GetAnnotations()[desired.HashAnnotation] == want.GetAnnotations()[desired.HashAnnotation]
	return appliedAsWanted && want.GetKind() != "Secret"
}

func (p *planner) noteEdit(what, key string) {
	advice := "no key of cluster.yaml keeps such a change"
	if key != "" {
		advice = "to keep the change, make it under " + key
	}
	p.UndoesEdits = true
	p.Notes = append(p.Notes, fmt.Sprintf("someone has edited %s, and `up` undoes that; %s", what, advice))
}
