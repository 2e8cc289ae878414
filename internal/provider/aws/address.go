package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/provider"
)

// reservedTag marks an instance that is to have an Elastic IP. Any other public address changes at a stop and start.
const reservedTag = "slipway:reserved"

func (a *amazon) reservesAddress(s *site, pool string) bool {
	return s.format > provider.FirstFormat && a.spec.IsEndpoint(pool)
}

// address returns the Elastic IP of the NAT gateway or of a machine, or nil.
func (s *site) address(part string) *types.Address {
	i := slices.IndexFunc(s.addresses, func(address types.Address) bool {
		return tagValue(address.Tags, partTag) == part
	})
	if i < 0 {
		return nil
	}
	return &s.addresses[i]
}

// awaitsAddress reports whether an instance has yet to get its Elastic IP.
func (s *site) awaitsAddress(i types.Instance) bool {
	reserved := s.address(nameOf(i))
	hasIt := reserved != nil && aws.ToString(reserved.PublicIp) == aws.ToString(i.PublicIpAddress)
	return tagValue(i.Tags, reservedTag) == "true" && !hasIt
}

func (a *amazon) reserve(ctx context.Context, s *site, part string) error {
	if s.address(part) != nil {
		return nil
	}
	tags := a.tags(types.ResourceTypeElasticIp, s, part)
	in := &ec2.AllocateAddressInput{Domain: types.DomainTypeVpc, TagSpecifications: tags}
	out, err := use(ctx, "reserve an address for "+part, a.ec2.AllocateAddress, in)
	if err == nil {
		s.addresses = append(s.addresses, types.Address{AllocationId: out.AllocationId, Tags: tags[0].Tags})
	}
	return err
}

// associate gives a running instance the address that has been reserved for it.
func (a *amazon) associate(ctx context.Context, i types.Instance, address *types.Address) error {
	in := &ec2.AssociateAddressInput{AllocationId: address.AllocationId, InstanceId: i.InstanceId}
	return ensure(ctx, "give "+nameOf(i)+" its address", a.ec2.AssociateAddress, in)
}

// release gives up an address, which may be nil.
func (a *amazon) release(ctx context.Context, address *types.Address) error {
	if address == nil {
		return nil
	}
	what := "the address of " + tagValue(address.Tags, partTag)
	if aws.ToString(address.AssociationId) != "" {
		in := &ec2.DisassociateAddressInput{AssociationId: address.AssociationId}
		if err := discard(ctx, what, a.ec2.DisassociateAddress, in); err != nil {
			return err
		}
	}
	return discard(ctx, what, a.ec2.ReleaseAddress, &ec2.ReleaseAddressInput{AllocationId: address.AllocationId})
}

func (a *amazon) releaseMachineAddresses(ctx context.Context, s *site) error {
	return provider.Each(s.addresses, func(address types.Address) error {
		if tagValue(address.Tags, partTag) == "nat" {
			return nil
		}
		return a.release(ctx, &address)
	})
}
