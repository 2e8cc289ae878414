package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/provider/cloudinit"
	"slipway/internal/spec"
)

const dataDevice = "/dev/sdf"

// The tags that say what an instance was made with.
const (
	poolTag   = "slipway:pool"
	rolesTag  = "slipway:roles"
	userTag   = "slipway:user"
	imageTag  = "slipway:image"
	disksTag  = "slipway:disks"
	publicTag = "slipway:public"
)

// roles are the pool's present ones, or the old ones for a pool that has left the spec.
func (a *amazon) roles(i types.Instance) (roles []spec.Role) {
	if pool, listed := a.spec.Pools[tagValue(i.Tags, poolTag)]; listed {
		return pool.Roles
	}
	for role := range strings.FieldsSeq(tagValue(i.Tags, rolesTag)) {
		roles = append(roles, spec.Role(role))
	}
	return roles
}

func (a *amazon) member(i types.Instance) member {
	return member{tagValue(i.Tags, poolTag), a.roles(i)}
}

func (a *amazon) disks(pool string) string {
	cfg := a.spec.MachineOf(pool)
	return fmt.Sprintf("%d+%d GiB %s", cfg.Disk, cfg.Volume, cmp.Or(cfg.DiskType, "gp3"))
}

// A placed machine is one to make.
type placed struct {
	provider.Wanted
	image types.Image
	// zones are those to try, in order. Only a Spot machine has more than one.
	zones []string
	// subnets has one for each of them.
	subnets map[string]string
	groups  []string
}

// create launches a machine. A Spot machine that no zone has room for is left out.
func (a *amazon) create(ctx context.Context, s *site, p placed) error {
	launchIn := func(zone string) error {
		return progress.Do(a.Progress, p.Name, "make machine in "+zone, func(progress.Task) error {
			return a.launch(ctx, s, p, zone)
		})
	}
	if a.spec.Pools[p.Pool].Preemptible {
		return a.shortfall.MakeAnywhere(p.Wanted, p.zones, launchIn, isFull)
	}
	return launchIn(p.zones[0])
}

// launch sends a client token, which makes a repeat return the first instance.
// One that an earlier machine of this name has spent is passed over.
func (a *amazon) launch(ctx context.Context, s *site, p placed, zone string) error {
	in, err := a.launchInput(s, p, zone)
	if err != nil {
		return err
	}
	ended := []types.InstanceStateName{types.InstanceStateNameShuttingDown, types.InstanceStateNameTerminated}
	for n := 0; ; n++ {
		in.ClientToken = new(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.uid, "/", p.Name, "/", n))))
		out, err := use(ctx, p.Name, a.ec2.RunInstances, in)
		if err != nil && !strings.HasPrefix(code(err), "Idempotent") {
			return err
		}
		if err == nil && !slices.Contains(ended, out.Instances[0].State.Name) {
			return nil
		}
	}
}

func (a *amazon) launchInput(s *site, p placed, zone string) (*ec2.RunInstancesInput, error) {
	access, err := a.Access(p.Pool)
	if err != nil {
		return nil, err
	}
	cfg, pool := a.spec.MachineOf(p.Pool), a.spec.Pools[p.Pool]
	disk := func(device *string, size int) types.BlockDeviceMapping {
		ebs := &types.EbsBlockDevice{VolumeSize: new(int32(size)), VolumeType: types.VolumeType(cmp.Or(cfg.DiskType, "gp3")), Encrypted: new(true), DeleteOnTermination: new(true)}
		if cfg.DiskIOPS > 0 {
			ebs.Iops = new(int32(cfg.DiskIOPS))
		}
		return types.BlockDeviceMapping{DeviceName: device, Ebs: ebs}
	}
	tags := append(provider.Tags(a.spec, p.Pool, a.Env("LOGNAME", "USER")), []provider.Tag{
		{Key: poolTag, Value: p.Pool}, {Key: rolesTag, Value: strings.Trim(fmt.Sprint(pool.Roles), "[]")}, {Key: userTag, Value: access.User},
		{Key: imageTag, Value: a.imageName(p.Pool)}, {Key: disksTag, Value: a.disks(p.Pool)}, {Key: publicTag, Value: strconv.FormatBool(a.spec.Public(p.Pool))},
		{Key: reservedTag, Value: strconv.FormatBool(a.reservesAddress(s, p.Pool))}, a.ownerTag(),
	}...)
	in := &ec2.RunInstancesInput{
		ImageId: p.image.ImageId, InstanceType: a.instanceType(p.Pool), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		UserData:            new(base64.StdEncoding.EncodeToString(cloudinit.New(p.Name, access).UserData())),
		BlockDeviceMappings: []types.BlockDeviceMapping{disk(p.image.RootDeviceName, cfg.Disk)},
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			// With tokens and one hop, only pods on the host's network reach the metadata service.
			HttpTokens: types.HttpTokensStateRequired, HttpPutResponseHopLimit: new(int32(1)),
			// Where the account's default serves tags there, EC2 would refuse the slash in the owner's tag.
			InstanceMetadataTags: types.InstanceMetadataTagsStateDisabled,
		},
		TagSpecifications: slices.Concat(
			a.tags(types.ResourceTypeInstance, s, p.Name, tags...), a.tags(types.ResourceTypeVolume, s, p.Name)),
	}
	if subnet := p.subnets[zone]; subnet != "" { // A dry run may come before there is one.
		in.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: new(int32(0)), SubnetId: &subnet, Groups: p.groups,
			AssociatePublicIpAddress: new(a.spec.Public(p.Pool)), DeleteOnTermination: new(true),
		}}
	}
	if cfg.Volume > 0 {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, disk(new(dataDevice), cfg.Volume))
	}
	if pool.Preemptible {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{SpotInstanceType: types.SpotInstanceTypeOneTime, InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate}}
	}
	if a.cfg.KeyPair != "" {
		in.KeyName = &a.cfg.KeyPair
	}
	if profile := a.profile(s, p.Pool); profile != "" {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &profile}
	}
	return in, nil
}

var notInGroup = regexp.MustCompile(`[^\w-]`)

func (a *amazon) describe(s *site, i types.Instance) provider.Machine {
	pool, zone, internal := tagValue(i.Tags, poolTag), *i.Placement.AvailabilityZone, aws.ToString(i.PrivateIpAddress)
	m := provider.Machine{Name: nameOf(i), Pool: pool, State: provider.Stopped, Address: internal, ID: *i.InstanceId, Created: aws.ToTime(i.LaunchTime),
		Login: provider.Login{User: tagValue(i.Tags, userTag)}, Bastion: slices.Contains(a.roles(i), spec.Bastion)}
	m.Zone, m.Type = zone, string(i.InstanceType)
	m.InternalAddress, _ = netip.ParseAddr(internal) // one that is being made has none
	if tagValue(i.Tags, publicTag) == "true" {
		m.Address = aws.ToString(i.PublicIpAddress)
	}
	if i.State.Name == types.InstanceStateNameRunning && m.Address != "" && !s.awaitsAddress(i) {
		m.State = provider.Running
	}
	for _, device := range i.BlockDeviceMappings {
		if aws.ToString(device.DeviceName) == dataDevice {
			// Nitro shows the volume's ID as a serial number, and Xen keeps the letter.
			m.DataDisk = provider.DiskByID(strings.Replace(*device.Ebs.VolumeId, "-", "", 1)) + " /dev/xvdf"
		}
	}
	if _, listed := a.spec.Pools[pool]; listed {
		var changes provider.Changes
		changes.Zone(zone, a.spec.MachineOf(pool).Zones)
		changes.Compare("type", i.InstanceType, a.instanceType(pool))
		changes.Compare("image", tagValue(i.Tags, imageTag), a.imageName(pool))
		changes.Compare("disks", tagValue(i.Tags, disksTag), a.disks(pool))
		changes.Compare("public address", tagValue(i.Tags, publicTag), a.spec.Public(pool))
		changes.Compare("preemptible", i.InstanceLifecycle == types.InstanceLifecycleTypeSpot, a.spec.Pools[pool].Preemptible)
		if named := a.spec.MachineOf(pool).Identity; named != "" && !a.lacksProfile(i) {
			changes.Compare("identity", profileOf(i), named)
		}
		m.Outdated = changes
	}
	m.Vars = map[string]any{"ec2_id": m.ID, "ec2_region": a.region, "ec2_state": string(i.State.Name), "ec2_placement": zone,
		"ec2_ip_address": aws.ToString(i.PublicIpAddress), "ec2_private_ip_address": internal}
	groups := []string{"ec2", a.region, zone, "type_" + string(i.InstanceType), "vpc_id_" + aws.ToString(i.VpcId)}
	if i.KeyName != nil {
		groups = append(groups, "key_"+*i.KeyName)
	}
	for _, group := range primary(i).Groups {
		groups = append(groups, "security_group_"+aws.ToString(group.GroupName))
	}
	for _, tag := range i.Tags {
		m.Vars["ec2_tag_"+notInGroup.ReplaceAllString(*tag.Key, "_")] = aws.ToString(tag.Value)
		groups = append(groups, "tag_"+*tag.Key+"_"+aws.ToString(tag.Value))
	}
	for _, group := range slices.Sorted(slices.Values(groups)) {
		m.Groups = append(m.Groups, notInGroup.ReplaceAllString(group, "_"))
	}
	return m
}

func profileOf(i types.Instance) string {
	if i.IamInstanceProfile == nil {
		return ""
	}
	return path.Base(aws.ToString(i.IamInstanceProfile.Arn))
}

// HostKeys reads the console. Only Nitro gives its latest output; the stored one comes minutes after a boot.
func (a *amazon) HostKeys(ctx context.Context, m provider.Machine) ([]string, bool) {
	out, err := a.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &m.ID, Latest: new(true)})
	if code(err) == "UnsupportedOperation" {
		out, err = a.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &m.ID})
	}
	if err != nil {
		return nil, absent(err)
	}
	console, _ := base64.StdEncoding.DecodeString(aws.ToString(out.Output)) // what cannot be read has no keys
	return cloudinit.HostKeys(string(console))
}
