package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Snapshot streams the data of a member that has a quorum behind it, and so is up to date.
func (c *Client) Snapshot(ctx context.Context, w io.Writer) error {
	_, host, err := c.members(ctx)
	if err != nil {
		return fmt.Errorf("%w; `slipway up` starts members that have stopped", err)
	}
	conn, err := c.dial(host)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	stream, err := etcdserverpb.NewMaintenanceClient(conn).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	for err == nil {
		var part *etcdserverpb.SnapshotResponse
		if part, err = stream.Recv(); err == nil {
			_, err = w.Write(part.Blob)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("etcd's snapshot: %w", err)
}
