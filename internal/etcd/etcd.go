// Package etcd reads and changes etcd's membership and looks after its database, through tunnels to its hosts.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	callLimit = 5 * time.Second
	// changeLimit covers a learner that has a large database to copy.
	changeLimit = 5 * time.Minute
	// refusalLimit is how long a refusal may be only etcd's wait for a new member to prove stable.
	refusalLimit = 30 * time.Second
)

// A Client asks whichever member answers.
type Client struct {
	tls   *tls.Config
	hosts []*remote.Host
}

// New returns a client for the members on these hosts. It opens nothing yet.
func New(config *tls.Config, hosts []*remote.Host) *Client { return &Client{config, hosts} }

func (c *Client) dial(host *remote.Host) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(credentials.NewTLS(c.tls)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return host.Dial(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(ports.EtcdClient))
		}))
}

// call makes one attempt on one host. A refused connection fails at once.
func (c *Client) call(ctx context.Context, host *remote.Host, do func(context.Context, etcdserverpb.ClusterClient) error) error {
	return c.on(ctx, host, callLimit, func(ctx context.Context, conn *grpc.ClientConn) error {
		return do(ctx, etcdserverpb.NewClusterClient(conn))
	})
}

// Members returns the member list. It fails when there is no quorum.
func (c *Client) Members(ctx context.Context) ([]facts.EtcdMember, error) {
	members, _, err := c.members(ctx)
	return members, err
}

// members asks all hosts at once, and also returns the first that had a quorum behind it.
func (c *Client) members(ctx context.Context) ([]facts.EtcdMember, *remote.Host, error) {
	type answer struct {
		host *remote.Host
		list *etcdserverpb.MemberListResponse
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, len(c.hosts))
	for _, host := range c.hosts {
		go func() {
			a := answer{host: host}
			a.err = c.call(ctx, host, func(ctx context.Context, api etcdserverpb.ClusterClient) (err error) {
				a.list, err = api.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
				return err
			})
			answers <- a
		}()
	}
	err := errors.New("none of its hosts answers")
	for range c.hosts {
		a := <-answers
		if err = a.err; err != nil {
			continue
		}
		var members []facts.EtcdMember
		for _, m := range a.list.Members {
			members = append(members, facts.EtcdMember{ID: m.ID, Name: m.Name, PeerURL: m.PeerURLs[0], Started: m.Name != "", Learner: m.IsLearner})
		}
		return members, a.host, nil
	}
	return nil, nil, fmt.Errorf("etcd has no quorum: %w", err)
}

var errNotSeen = errors.New("the change is not in the member list yet")

// change repeats a request until the member list shows its result. So a request whose answer was lost is not made twice.
func (c *Client) change(ctx context.Context, limit time.Duration, done func([]facts.EtcdMember) bool, do func(context.Context, etcdserverpb.ClusterClient) error) (members []facts.EtcdMember, err error) {
	err = wait.For(ctx, limit, func(ctx context.Context) (err error) {
		var host *remote.Host
		if members, host, err = c.members(ctx); err != nil || done(members) {
			return err
		}
		if err := c.call(ctx, host, do); err != nil {
			return err
		}
		return errNotSeen
	})
	return members, err
}

// AddLearner adds a member that does not vote yet, unless one has that address, and returns the list.
func (c *Client) AddLearner(ctx context.Context, peerURL string) ([]facts.EtcdMember, error) {
	members, err := c.change(ctx, refusalLimit, func(list []facts.EtcdMember) bool {
		return slices.ContainsFunc(list, func(m facts.EtcdMember) bool { return m.PeerURL == peerURL })
	}, func(ctx context.Context, api etcdserverpb.ClusterClient) error {
		_, err := api.MemberAdd(ctx, &etcdserverpb.MemberAddRequest{PeerURLs: []string{peerURL}, IsLearner: true})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("etcd did not admit a learner: %w; it admits none while a member is down, so mend or remove that one first", err)
	}
	return members, nil
}

// Promote gives a learner its vote, which etcd allows once it has caught up.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	_, err := c.change(ctx, changeLimit, func(list []facts.EtcdMember) bool {
		return slices.ContainsFunc(list, func(m facts.EtcdMember) bool { return m.ID == id && !m.Learner })
	}, func(ctx context.Context, api etcdserverpb.ClusterClient) error {
		_, err := api.MemberPromote(ctx, &etcdserverpb.MemberPromoteRequest{ID: id})
		return err
	})
	return err
}

// Remove takes a member out. etcd's own strict check refuses a removal that would lose the quorum.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	_, err := c.change(ctx, refusalLimit, func(list []facts.EtcdMember) bool {
		return !slices.ContainsFunc(list, func(m facts.EtcdMember) bool { return m.ID == id })
	}, func(ctx context.Context, api etcdserverpb.ClusterClient) error {
		_, err := api.MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: id})
		return err
	})
	if err != nil {
		return fmt.Errorf("member %x was not removed: %w; the members that stay must be a quorum, so bring back any that are down", id, err)
	}
	return nil
}
