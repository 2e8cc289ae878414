package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appcredentials "github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"

	"slipway/internal/provider"
)

const noCinder = "this cloud has no block storage: set services.cloud.disks: false"

// issues reports whether the spec wants an application credential, and names none.
func (o *openStack) issues() bool {
	return o.spec.Services.Cloud != nil && o.spec.Services.Cloud.ApplicationCredential == nil
}

// cloud asks the cloud only if something on the machines is to be told.
func (o *openStack) cloud(ctx context.Context, s *stack, machines []provider.Machine) (c provider.Cloud, err error) {
	c.Loose = !provider.Strict(o.spec, s.FirstFormat)
	if o.spec.Services.Cloud == nil {
		return c, nil
	}
	c.Region, c.AuthURL, c.CA = o.region, strings.TrimSuffix(o.keystone.Endpoint, "/"), o.ca
	c.Operator, c.Credential, c.HasBalancers = o.User.ID, provider.ShortName(s.UID), o.octavia != nil
	return c, provider.InTurn(
		func() (err error) {
			c.BalancerProvider, err = o.balancerProvider(ctx)
			return err
		},
		func() (err error) {
			if s.Site.ExternalNetwork != "" {
				c.ExternalNetwork, err = o.networkID(ctx, s.Site.ExternalNetwork)
			}
			return err
		},
		func() error {
			zones, err := o.volumeZones(ctx)
			isElsewhere := func(m provider.Machine) bool { return m.Zone != "" && !slices.Contains(zones, m.Zone) }
			c.ZonedDisks = !slices.ContainsFunc(machines, isElsewhere)
			return err
		},
		func() error {
			if !o.issues() {
				return nil
			}
			issued, err := o.issued(ctx, s.UID)
			c.Issued = len(issued) > 0
			return err
		},
	)
}

// issued returns the cluster's credential, if the operator has made it. No one can see another's.
func (o *openStack) issued(ctx context.Context, uid string) ([]appcredentials.ApplicationCredential, error) {
	pager := appcredentials.List(o.keystone, o.User.ID, appcredentials.ListOpts{Name: provider.ShortName(uid)})
	found, err := all(ctx, pager, appcredentials.ExtractApplicationCredentials)
	if err != nil {
		return nil, fmt.Errorf("list your application credentials: %w", err)
	}
	isOther := func(c appcredentials.ApplicationCredential) bool { return c.Name != provider.ShortName(uid) }
	return slices.DeleteFunc(found, isOther), nil
}

// grantableRoles returns those of the identity's roles that the operator has. Clouds differ in which they use.
func (o *openStack) grantableRoles() (roles []appcredentials.Role, err error) {
	for _, role := range o.Roles {
		if slices.Contains(o.Identity.Grants, role.Name) {
			roles = append(roles, appcredentials.Role{Name: role.Name})
		}
	}
	if len(roles) == 0 {
		// A credential that names no role gets all of the operator's.
		return nil, errors.New("you have none of the roles " + strings.Join(o.Identity.Grants, ", ") +
			" to give to the cloud's controllers: set services.cloud.applicationCredential")
	}
	return roles, nil
}

// Issue implements provider.Issuer. The credential cannot make further ones.
func (o *openStack) Issue(ctx context.Context, uid, secret string) error {
	if err := o.connect(ctx); err != nil {
		return err
	}
	roles, err := o.grantableRoles()
	if err != nil {
		return err
	}
	if err := o.withdraw(ctx, uid); err != nil {
		return err
	}
	options := appcredentials.CreateOpts{Name: provider.ShortName(uid), Secret: secret, Roles: roles}
	options.Description = "The control plane of cluster " + o.spec.Name
	if err := appcredentials.Create(ctx, o.keystone, o.User.ID, options).Err; err != nil {
		return fmt.Errorf("make an application credential: %w; log in with a password, "+
			"or set services.cloud.applicationCredential", explain(err))
	}
	return nil
}

func (o *openStack) withdraw(ctx context.Context, uid string) error {
	issued, err := o.issued(ctx, uid)
	for _, credential := range issued {
		if err := appcredentials.Delete(ctx, o.keystone, o.User.ID, credential.ID).ExtractErr(); err != nil {
			return fmt.Errorf("delete application credential %s: %w", credential.Name, explain(err))
		}
	}
	return err
}
