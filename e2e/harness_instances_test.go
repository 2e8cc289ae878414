//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/api/compute/v1"

	"slipway/internal/provider/aws/awstest"
	"slipway/internal/provider/gce/gcetest"
)

// An instance is what a stand-in has of one machine.
type instance struct {
	name, private, public, userData string
	// rules are its firewall, as nftables matches.
	rules []string
	// booted is given its console's output.
	booted func(console string)
}

// followInstances returns a function that keeps a server of the rack behind each instance.
func (r rack) followInstances(list func(*testing.T) []instance) func(*testing.T) {
	spare, behind, enforced := slices.Sorted(maps.Keys(r.servers)), map[string]server{}, map[string][]string{}
	published := map[string]bool{}
	return func(t *testing.T) {
		instances := list(t)
		for _, i := range instances {
			s, booted := behind[i.name]
			if !booted {
				s, spare = r.servers[spare[0]], spare[1:]
				behind[i.name] = s
			}
			if !slices.Equal(enforced[i.name], i.rules) {
				s.admitOnly(t, i.rules)
				enforced[i.name] = i.rules
			}
			if i.public != "" && !published[i.public] { // A machine may be given another, or lose it.
				r.publish(t, i.public, s.address)
				published[i.public] = true
			}
			if !booted {
				s.sh(t, "ip address add "+i.private+"/16 dev eth0").ok(t)
				i.booted(s.firstBoot(t, i.userData))
			}
		}
	}
}

func gceInstances(cloud *gcetest.Cloud) func(*testing.T) []instance {
	return func(t *testing.T) (list []instance) {
		all := slices.DeleteFunc(gcetest.All[compute.Instance](cloud, "instances"), func(i compute.Instance) bool { return i.Status != "RUNNING" })
		for _, i := range all {
			// The guest agent does with the metadata what cloud-init does elsewhere.
			user, key, _ := strings.Cut(*i.Metadata.Items[0].Value, ":")
			config, err := json.Marshal(cloudConfig{Hostname: i.Name, User: struct{ Name string }{user}, Keys: []string{key}})
			check(t, err)
			nic := i.NetworkInterfaces[0]
			made := instance{name: i.Name, private: nic.NetworkIP, public: nic.AccessConfigs[0].NatIP, userData: string(config),
				booted: func(console string) {
					cloud.PublishHostKey(i.Name, strings.Join(strings.Fields(strings.Split(console, "\n")[1])[:2], " "))
				}}
			for _, rule := range gcetest.All[compute.Firewall](cloud, "firewalls") {
				from := rule.SourceRanges
				for _, other := range all {
					if len(rule.SourceTags) > 0 && slices.Contains(other.Tags.Items, rule.SourceTags[0]) {
						from = append(from, other.NetworkInterfaces[0].NetworkIP)
					}
				}
				for _, allowed := range rule.Allowed {
					if match := "ip protocol " + allowed.IPProtocol; len(from) > 0 && slices.Contains(i.Tags.Items, rule.TargetTags[0]) {
						if allowed.Ports != nil {
							match = allowed.IPProtocol + " dport " + allowed.Ports[0]
						}
						made.rules = append(made.rules, fmt.Sprintf("ip saddr { %s } %s", strings.Join(from, ", "), match))
					}
				}
			}
			list = append(list, made)
		}
		return list
	}
}

func awsInstances(account *awstest.Account) func(*testing.T) []instance {
	in := func(i types.Instance, group string) bool {
		return slices.ContainsFunc(i.NetworkInterfaces[0].Groups, func(g types.GroupIdentifier) bool { return *g.GroupId == group })
	}
	return func(t *testing.T) (list []instance) {
		all, groups := account.Instances(t)
		for _, i := range all {
			name := *i.Tags[slices.IndexFunc(i.Tags, func(tag types.Tag) bool { return *tag.Key == "Name" })].Value
			userData, err := base64.StdEncoding.DecodeString(account.Launch(name).Get("UserData"))
			check(t, err)
			made := instance{name: name, private: *i.PrivateIpAddress, public: aws.ToString(i.PublicIpAddress),
				userData: string(userData)}
			made.booted = func(console string) { account.SetConsole(*i.InstanceId, console) }
			for _, group := range groups {
				for _, p := range group.IpPermissions {
					var from []string
					for _, r := range p.IpRanges {
						from = append(from, *r.CidrIp)
					}
					for _, other := range all {
						if slices.ContainsFunc(p.UserIdGroupPairs, func(pair types.UserIdGroupPair) bool { return in(other, *pair.GroupId) }) {
							from = append(from, *other.PrivateIpAddress)
						}
					}
					if len(from) > 0 && in(i, *group.GroupId) {
						made.rules = append(made.rules, fmt.Sprintf("ip saddr { %s } %s", strings.Join(from, ", "), portMatch(*p.IpProtocol, int(*p.FromPort), int(*p.ToPort))))
					}
				}
			}
			list = append(list, made)
		}
		return list
	}
}
