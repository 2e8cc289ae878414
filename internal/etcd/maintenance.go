package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"slipway/internal/facts"
	"slipway/internal/remote"
)

const (
	// defaultQuota is etcd's own, for a member that reports none.
	defaultQuota = 2 << 30
	// fullPercent of the quota leaves too little room for the next minutes' writes.
	fullPercent = 95
	// rewriteLimit covers compacting or defragmenting the largest database that etcd recommends.
	rewriteLimit = 15 * time.Minute
)

// on makes requests of the member on one host.
func (c *Client) on(
	ctx context.Context, host *remote.Host, limit time.Duration, do func(context.Context, *grpc.ClientConn) error,
) error {
	conn, err := c.dial(host)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return rpctypes.Error(do(ctx, conn))
}

func (c *Client) hostNamed(name string) *remote.Host {
	return c.hosts[slices.IndexFunc(c.hosts, func(h *remote.Host) bool { return h.Name() == name })]
}

// Status asks the member on one of the client's hosts. It needs no quorum.
func (c *Client) Status(ctx context.Context, host string) (status facts.EtcdStatus, err error) {
	err = c.on(ctx, c.hostNamed(host), callLimit, func(ctx context.Context, conn *grpc.ClientConn) error {
		answer, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{})
		if err == nil {
			status = statusOf(answer)
		}
		return err
	})
	return status, err
}

func statusOf(answer *etcdserverpb.StatusResponse) facts.EtcdStatus {
	status := facts.EtcdStatus{
		Version: answer.Version, Leader: answer.Leader == answer.Header.MemberId,
		Size: answer.DbSize, InUse: answer.DbSizeInUse, Quota: defaultQuota,
	}
	if answer.DbSizeQuota > 0 {
		status.Quota = answer.DbSizeQuota
	}
	// etcd lists each alarm among its errors, as "memberID:1 alarm:NOSPACE".
	for _, text := range answer.Errors {
		if _, alarm, isAlarm := strings.Cut(text, "alarm:"); isAlarm {
			status.Alarms = append(status.Alarms, strings.TrimSpace(alarm))
		}
	}
	status.Alarms = slices.Compact(slices.Sorted(slices.Values(status.Alarms)))
	return status
}

// Defragment has the member on one of the client's hosts give its free pages back. It answers no one meanwhile.
func (c *Client) Defragment(ctx context.Context, host string) error {
	return c.on(ctx, c.hostNamed(host), rewriteLimit, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewMaintenanceClient(conn).Defragment(ctx, &etcdserverpb.DefragmentRequest{})
		return err
	})
}

// Compact drops all but the newest revision of each key, and returns once that is done.
func (c *Client) Compact(ctx context.Context) error {
	_, host, err := c.members(ctx)
	if err != nil {
		return err
	}
	err = c.on(ctx, host, rewriteLimit, func(ctx context.Context, conn *grpc.ClientConn) error {
		status, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{})
		if err != nil {
			return err
		}
		// Physical waits for this member. The others do the same work at the same time.
		request := &etcdserverpb.CompactionRequest{Revision: status.Header.Revision, Physical: true}
		_, err = etcdserverpb.NewKVClient(conn).Compact(ctx, request)
		return err
	})
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// ClearNoSpace lifts the NOSPACE alarms, and leaves any other. It refuses while the member on one of the hosts
// is still at its quota. Other members are not asked, since a paused one may be down.
func (c *Client) ClearNoSpace(ctx context.Context, hosts []string) error {
	for _, host := range hosts {
		status, err := c.Status(ctx, host)
		if err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
		if status.Percent() >= fullPercent {
			return fmt.Errorf("%s still holds %d MiB of its quota of %d, so the alarm would return: "+
				"delete objects and run this again, or raise settings.etcd.flags.quota-backend-bytes, "+
				"run `slipway up`, and then this", host, status.Size>>20, status.Quota>>20)
		}
	}
	return c.on(ctx, c.hostNamed(hosts[0]), changeLimit, func(ctx context.Context, conn *grpc.ClientConn) error {
		api := etcdserverpb.NewMaintenanceClient(conn)
		raised, err := api.Alarm(ctx, &etcdserverpb.AlarmRequest{
			Action: etcdserverpb.AlarmRequest_GET, Alarm: etcdserverpb.AlarmType_NOSPACE,
		})
		for _, alarm := range raised.GetAlarms() {
			_, failure := api.Alarm(ctx, &etcdserverpb.AlarmRequest{
				Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm,
			})
			err = errors.Join(err, failure)
		}
		return err
	})
}
