package rollout

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"slipway/internal/progress"
	"slipway/internal/topology"
)

func TestThePeerGateStaysShutWithoutAnAnswer(t *testing.T) {
	second, third := new(topology.Host), new(topology.Host)
	second.Name, third.Name = "master-2", "master-3"
	for _, c := range []struct{ thirdIsWell, knownStopped, opens bool }{
		{thirdIsWell: true, opens: true},
		{knownStopped: true, opens: true},
		{opens: false},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := peerGate{
				unit: "etcd", peers: []*topology.Host{second, third}, quorum: 2,
				healthy: func(_ context.Context, peer *topology.Host) bool { return peer == second || c.thirdIsWell },
				stopped: func(context.Context) bool { return c.knownStopped },
			}.await(t.Context(), progress.Discard{})
			refused := err != nil && strings.Contains(err.Error(), "etcd is not healthy on master-3")
			if (err == nil) != c.opens || refused == c.opens {
				t.Errorf("%+v: got %v", c, err)
			}
		})
	}
}
