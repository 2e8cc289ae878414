//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"slipway/internal/provider/aws/awstest"
)

// An awsSite is moto with local hosts behind its instances.
type awsSite struct {
	*cluster
	account *awstest.Account
	follow  func(*testing.T)
	before  []string
}

// awsControllers has the real controller run against moto, with keys of its own and without the metadata service.
// The EBS driver is left out, since its images cannot be had here.
const awsControllers = `services:
  cloud:
    disks: false
    env:
      AWS_ENDPOINT_URL: {fromEnv: CONTROLLER_ENDPOINT}
      AWS_ACCESS_KEY_ID: {fromEnv: CONTROLLER_KEY}
      AWS_SECRET_ACCESS_KEY: {fromEnv: AWS_SECRET_ACCESS_KEY}
      AWS_EC2_METADATA_DISABLED: {fromEnv: AWS_EC2_METADATA_DISABLED}
`

func newAWSSite(t *testing.T) awsSite {
	account, r := awstest.Start(t), newRack(t, "a", "b", "c")
	here(t, "cp "+siteKey()+" $HOME/.ssh/id_ed25519").ok(t)
	t.Setenv("CONTROLLER_ENDPOINT", "http://"+serveHTTP(t, r.operator.String(), nil, account))
	t.Setenv("CONTROLLER_KEY", awstest.ControllerKey)
	c := newSite(t).cluster(t, "demo", `provider: {aws: {region: us-east-1}}
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 1}
`)
	return awsSite{c, account, r.followInstances(awsInstances(account)), account.Resources(t)}
}

func (a awsSite) run(t *testing.T, args ...string) result {
	t.Helper()
	r := a.while(t, a.follow, args...)
	r.ok(t)
	return r
}

func TestAWSControllers(t *testing.T) {
	a := newAWSSite(t)
	a.configure(t, awsControllers)
	wantText(t, a.slipway(t, "plan").ok(t), "the new machines go into AWS account 123456789012, region us-east-1")
	a.slipway(t, "up", "--set", "machine.image=debain-13", "--set", "machine.type=m6i.32xlarge").
		fails(t, "has no image debain-13", "on-demand processors is 32", "nothing was changed")
	a.slipway(t, "plan", "--set", "machine.type=m6i.32xlarge", "--skip-cloud-check").ok(t)
	wantSame(t, "the account", fmt.Sprint(a.account.Resources(t)), fmt.Sprint(a.before))

	a.run(t, "up")
	writeFile(t, a.kubeconfig(), a.slipway(t, "kubeconfig").ok(t))
	a.wantInitialised(t, 2)
	a.wantEmptyPlan(t)
	balancer := a.balancesAService(t)

	// No zone has room for the Spot machine, and the other comes all the same.
	a.account.Configure(awstest.Settings{Full: []string{"us-east-1a", "us-east-1b", "us-east-1c"}})
	a.edit(t, "[worker], count: 1}", "[worker], count: 2}\n  spot: {roles: [worker], count: 1, preemptible: true}")
	wantText(t, a.run(t, "up").stderr, "pool spot is one machine short")
	a.wantInitialised(t, 3)

	elsewhere := []string{"--yes", "--set", "provider.aws.region=eu-west-1"}
	for _, command := range []string{"down", "up"} {
		a.slipway(t, append([]string{command}, elsewhere...)...).fails(t,
			"no cluster demo in AWS account 123456789012, region eu-west-1", "last seen in", "region us-east-1")
	}

	a.apply(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 5Gi},
  accessModes: [ReadWriteOnce], csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0123}}}`)
	policy := a.controllersPolicy(t)
	a.slipway(t, "down").fails(t, "Service default/web", "disk vol-0123 (5Gi)", "--yes")
	if !slices.Contains(a.account.Resources(t), balancer) {
		t.Errorf("%s has gone before anyone agreed", balancer)
	}
	wantText(t, a.run(t, "down", "--yes").stdout, "cost money", "disk vol-0123 (5Gi)")
	wantSame(t, "the account", fmt.Sprint(a.account.Resources(t)), fmt.Sprint(a.before))
	t.Logf("the controller has called %q", a.account.ControllerActions())
	for _, action := range a.account.ControllerActions() {
		wantText(t, policy, ":"+action+`"`)
	}
}

func TestAWSControllersComeToAnExistingCluster(t *testing.T) {
	a := newAWSSite(t)
	a.run(t, "up")
	writeFile(t, a.kubeconfig(), a.slipway(t, "kubeconfig").ok(t))
	a.configure(t, awsControllers)
	a.slipway(t, "up").fails(t, "the instance profile of demo-master-", "restart kubelet", "--yes")
	a.run(t, "up", "--yes")
	a.wantEmptyPlan(t)
	a.balancesAService(t)
	a.wantInitialised(t, 2)
	a.run(t, "down", "--yes")
	wantSame(t, "the account", fmt.Sprint(a.account.Resources(t)), fmt.Sprint(a.before))
}

// wantInitialised looks for an external address too, which only the controller can know.
func (a awsSite) wantInitialised(t *testing.T, count int) {
	t.Helper()
	const each = `jsonpath={range .items[*]}{.spec.providerID} {.metadata.labels} {.spec.taints[*].key} ` +
		`{.status.addresses[*].type}{"\n"}{end}`
	nodes := strings.Split(a.kubectl(t, "get", "nodes", "-o", each).ok(t), "\n")
	if len(nodes) != count {
		t.Errorf("the Nodes are %q", nodes)
	}
	for _, node := range nodes {
		wantText(t, node, "aws:///us-east-1", `"topology.kubernetes.io/region":"us-east-1"`,
			`"topology.kubernetes.io/zone":"us-east-1`, "InternalIP", "ExternalIP")
		wantNoText(t, node, "uninitialized")
	}
}

// balancesAService returns the name of the load balancer that the controller has made.
func (a awsSite) balancesAService(t *testing.T) (name string) {
	t.Helper()
	a.kubectl(t, "create", "service", "loadbalancer", "web", "--tcp=80").ok(t)
	eventually(t, 2*time.Minute, "the Service has a load balancer", func() error {
		name = a.kubectl(t, "get", "service", "web", "-o", "jsonpath={.status.loadBalancer.ingress[0].hostname}").ok(t)
		if !slices.Contains(a.account.Resources(t), name) {
			return fmt.Errorf("it has %q, and the events are:\n%s", name, a.kubectl(t, "get", "events").stdout)
		}
		return nil
	})
	return name
}

func (a awsSite) controllersPolicy(t *testing.T) string {
	roles, err := a.account.IAM.ListRoles(t.Context(), nil)
	check(t, err)
	found, err := a.account.IAM.GetRolePolicy(t.Context(),
		&iam.GetRolePolicyInput{RoleName: roles.Roles[0].RoleName, PolicyName: new("slipway")})
	check(t, err)
	policy, err := url.QueryUnescape(*found.PolicyDocument)
	check(t, err)
	return policy
}
