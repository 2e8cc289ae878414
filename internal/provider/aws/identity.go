package aws

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"slipway/internal/ports"
	"slipway/internal/provider"
)

// roleTag is on the security group that all machines share, once Slipway has begun to make an IAM role. When the role
// is whole, its value is the policy's hash. So only a run that changes the role needs any permission in IAM.
const roleTag = "slipway:role"

const (
	policyName  = "slipway"
	trustPolicy = `{"Version": "2012-10-17", "Statement": [` +
		`{"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}]}`
)

// ownerTag is the tag by which AWS's own controllers tell what belongs to a cluster.
func (a *amazon) ownerTag() provider.Tag {
	return provider.Tag{Key: "kubernetes.io/cluster/" + a.spec.Name, Value: "owned"}
}

// profile returns the instance profile of a pool's machines, or "".
func (a *amazon) profile(s *site, pool string) string {
	if a.spec.NeedsOwnIdentity(pool) {
		return provider.ShortName(s.uid)
	}
	return a.spec.NamedIdentity(pool)
}

func (a *amazon) policyHash() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(a.Identity.Policy)))
}

func (a *amazon) lacksRole(s *site) bool {
	return a.spec.MakesIdentity() && tagValue(s.group(ports.Common).Tags, roleTag) != a.policyHash()
}

// lacksOwnerTag reports whether the controller could not tell which of a node's groups to add its rules to.
func (a *amazon) lacksOwnerTag(s *site) bool {
	return a.spec.Services.Cloud != nil && tagValue(s.group(ports.Nodes).Tags, a.ownerTag().Key) == ""
}

func (a *amazon) lacksProfile(i types.Instance) bool {
	return a.spec.RunsCloudControllers(tagValue(i.Tags, poolTag)) && i.IamInstanceProfile == nil
}

// identityAdditions name what makeIdentity and attachProfile would do.
func (a *amazon) identityAdditions(s *site) (additions []string) {
	if a.lacksOwnerTag(s) {
		additions = append(additions, "the tag "+a.ownerTag().Key+" on the nodes' security group")
	}
	if a.lacksRole(s) {
		additions = append(additions, "the IAM role "+provider.ShortName(s.uid))
	}
	for _, i := range s.instances {
		if a.lacksProfile(i) {
			additions = append(additions, "the instance profile of "+nameOf(i))
		}
	}
	return additions
}

// makeIdentity makes the control plane's role, and an instance profile of the same name.
func (a *amazon) makeIdentity(ctx context.Context, s *site) error {
	if a.lacksOwnerTag(s) && s.groupID(ports.Nodes) != "" {
		if err := a.tagGroup(ctx, s, ports.Nodes, a.ownerTag()); err != nil {
			return err
		}
	}
	if !a.lacksRole(s) {
		return nil
	}
	name := provider.ShortName(s.uid)
	tags := []iamtypes.Tag{{Key: new(clusterTag), Value: &a.spec.Name}, {Key: new(uidTag), Value: &s.uid}}
	what := "make IAM role " + name
	return provider.InTurn(
		func() error { return a.tagGroup(ctx, s, ports.Common, provider.Tag{Key: roleTag, Value: "unfinished"}) },
		func() error {
			in := &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: new(trustPolicy), Tags: tags}
			return ensure(ctx, what, a.iam.CreateRole, in)
		},
		func() error {
			in := &iam.PutRolePolicyInput{RoleName: &name, PolicyName: new(policyName)}
			in.PolicyDocument = &a.Identity.Policy
			return ensure(ctx, what, a.iam.PutRolePolicy, in)
		},
		func() error {
			in := &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Tags: tags}
			return ensure(ctx, what, a.iam.CreateInstanceProfile, in)
		},
		func() error {
			in := &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &name}
			// A profile holds one role, so this refusal means that an earlier run has added it.
			if err := ensure(ctx, what, a.iam.AddRoleToInstanceProfile, in); code(err) != "LimitExceeded" {
				return err
			}
			return nil
		},
		func() error {
			return a.tagGroup(ctx, s, ports.Common, provider.Tag{Key: roleTag, Value: a.policyHash()})
		},
	)
}

func (a *amazon) tagGroup(ctx context.Context, s *site, group string, tag provider.Tag) error {
	in := &ec2.CreateTagsInput{Resources: []string{s.groupID(group)}}
	in.Tags = []types.Tag{{Key: &tag.Key, Value: &tag.Value}}
	return ensure(ctx, "tag security group "+group, a.ec2.CreateTags, in)
}

// attachProfile gives a running instance that has no instance profile its pool's.
func (a *amazon) attachProfile(ctx context.Context, s *site, i types.Instance) error {
	profile := &types.IamInstanceProfileSpecification{Name: new(a.profile(s, tagValue(i.Tags, poolTag)))}
	in := &ec2.AssociateIamInstanceProfileInput{InstanceId: i.InstanceId, IamInstanceProfile: profile}
	err := ensure(ctx, "give "+nameOf(i)+" its instance profile", a.ec2.AssociateIamInstanceProfile, in)
	if code(err) == "IncorrectState" {
		return nil // It has one, which EC2 does not list yet.
	}
	return err
}

func (a *amazon) deleteIdentity(ctx context.Context, s *site) error {
	if tagValue(s.group(ports.Common).Tags, roleTag) == "" {
		return nil
	}
	name := provider.ShortName(s.uid)
	what := "IAM role " + name
	return provider.InTurn(
		func() error {
			in := &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: &name, RoleName: &name}
			return discard(ctx, what, a.iam.RemoveRoleFromInstanceProfile, in)
		},
		func() error {
			in := &iam.DeleteInstanceProfileInput{InstanceProfileName: &name}
			return discard(ctx, what, a.iam.DeleteInstanceProfile, in)
		},
		func() error {
			in := &iam.DeleteRolePolicyInput{RoleName: &name, PolicyName: new(policyName)}
			return discard(ctx, what, a.iam.DeleteRolePolicy, in)
		},
		func() error { return discard(ctx, what, a.iam.DeleteRole, &iam.DeleteRoleInput{RoleName: &name}) },
	)
}
