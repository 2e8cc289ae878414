package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/record"
)

// AwaitCA waits until every namespace offers its pods a CA.
type AwaitCA struct{ Certificate string }

// MarkCAsTrusted notes in the record that pods made from now on have the new CA.
type MarkCAsTrusted struct{ Clock ServerClock }

// MarkKeySigning notes in the record that pods made from now on have tokens from the new service-account key.
type MarkKeySigning struct{ Clock ServerClock }

// ServerClock is how far the API servers' clocks, which stamp the pods, are ahead of this machine's.
type ServerClock time.Duration

// After returns a whole second that is later than any stamp given so far.
func (c ServerClock) After(now time.Time) time.Time {
	return now.Add(time.Duration(c)).UTC().Truncate(time.Second).Add(time.Second)
}

// ReplacePods evicts pods one at a time, and waits for each one's successor.
type ReplacePods struct {
	Pods []*corev1.Pod
	// Old is what they hold that is being replaced.
	Old string
}

// ReissueTokens has the controller manager sign the tokens in these Secrets again.
type ReissueTokens struct{ Secrets []record.Object }

// ForgetClientCAs deletes the API servers' published list of CAs. They only ever add to it, and write it anew.
type ForgetClientCAs struct{}

// RewriteSecrets has the API store each Secret under its present key.
type RewriteSecrets struct{}

func (AwaitCA) String() string        { return "wait until every namespace has both CAs" }
func (MarkCAsTrusted) String() string { return "record that both CAs are trusted" }
func (MarkKeySigning) String() string { return "record that the new key signs" }
func (a ReplacePods) String() string {
	return "replace the pods that know only the old " + a.Old + ", one at a time"
}
func (ReissueTokens) String() string   { return "reissue the tokens in Secrets" }
func (ForgetClientCAs) String() string { return "forget the old CAs in the API" }
func (RewriteSecrets) String() string  { return "write every Secret under the new key" }
