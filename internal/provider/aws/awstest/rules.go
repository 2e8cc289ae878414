package awstest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// serveQuota answers as for a new account.
func serveQuota(w http.ResponseWriter, r *http.Request) {
	var request struct{ QuotaCode string }
	_ = json.NewDecoder(r.Body).Decode(&request) // Without a code there is no quota.
	quotas := map[string]int{"L-1216C47A": 32, "L-0263D0A3": 5, "L-F678F1CE": 5, "L-2AFB9258": maxGroups}
	_, _ = fmt.Fprintf(w, `{"Quota": {"Value": %d}}`, quotas[request.QuotaCode])
}

// maxGroups is how many security groups an interface may have.
const maxGroups = 5

// breaksRule refuses a request that AWS's documentation rules out, and that moto would take.
func (a *Account) breaksRule(w http.ResponseWriter, action string, form url.Values) bool {
	launches, sixth := action == "RunInstances", fmt.Sprint("SecurityGroupId.", maxGroups+1)
	status, code, message := http.StatusBadRequest, "", ""
	switch {
	case form.Has("DryRun"): // moto would carry some of them out.
		status, code, message = http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded."
	case form.Has(sixth), form.Has("NetworkInterface.1." + sixth):
		code, message = "SecurityGroupsPerInterfaceLimitExceeded", "The interface has too many security groups."
	// This account's default serves an instance's tags as metadata.
	case launches && form.Get("MetadataOptions.InstanceMetadataTags") != "disabled" && hasSlashInTagKey(form):
		code, message = "InvalidParameterValue", "The tag key is not valid when tags are enabled in instance metadata."
	case form.Has("IamInstanceProfile.Name") && a.isFirstUse(form.Get("IamInstanceProfile.Name")):
		code, message = "InvalidParameterValue", "Invalid IAM Instance Profile name"
	case launches && form.Has("InstanceMarketOptions.MarketType") && a.isFull(form.Get("NetworkInterface.1.SubnetId")):
		status = http.StatusInternalServerError
		code, message = "InsufficientInstanceCapacity", "There is no Spot capacity."
	case action == "CreateLoadBalancer" && !form.Has("Subnets.member.1"):
		code, message = "ValidationError", "At least one subnet must be specified."
	case action == "RemoveRoleFromInstanceProfile" && a.isEmpty(form.Get("InstanceProfileName")): // moto crashes.
		status, code, message = http.StatusNotFound, "NoSuchEntity", "The role cannot be found in the instance profile."
	default:
		return false
	}
	refuse(w, status, code, message)
	return true
}

func hasSlashInTagKey(form url.Values) bool {
	for field := range form {
		if strings.HasSuffix(field, ".Key") && strings.Contains(form.Get(field), "/") {
			return true
		}
	}
	return false
}

// isFirstUse stands for the seconds in which EC2 has not heard of a new instance profile.
func (a *Account) isFirstUse(profile string) bool {
	a.calls["profile "+profile]++
	return a.calls["profile "+profile] == 1 && a.intercept == nil
}

func (a *Account) isEmpty(profile string) bool {
	in := &iam.GetInstanceProfileInput{InstanceProfileName: &profile}
	out, err := a.IAM.GetInstanceProfile(context.Background(), in)
	return err == nil && len(out.InstanceProfile.Roles) == 0
}

func (a *Account) isFull(subnet string) bool {
	out, err := a.EC2.DescribeSubnets(context.Background(), &ec2.DescribeSubnetsInput{SubnetIds: []string{subnet}})
	return err == nil && slices.Contains(a.settings.Full, *out.Subnets[0].AvailabilityZone)
}

// addHealthCheck gives a new classic load balancer the check that AWS's come with.
func (a *Account) addHealthCheck(r *http.Request, created url.Values) {
	form := url.Values{
		"Action": {"ConfigureHealthCheck"}, "Version": created["Version"],
		"LoadBalancerName": created["LoadBalancerName"],
	}
	for key, value := range map[string]string{
		"Target": "TCP:80", "Interval": "30", "Timeout": "5", "UnhealthyThreshold": "2", "HealthyThreshold": "10",
	} {
		form.Set("HealthCheck."+key, value)
	}
	a.forward(httptest.NewRecorder(), r, "ConfigureHealthCheck", form)
}
