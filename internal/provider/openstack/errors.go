package openstack

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// explain returns an API's refusal in the cloud's own words. Each service wraps them in a key of its own.
func explain(err error) error {
	answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if !ok {
		return err
	}
	var wrappers map[string]json.RawMessage
	_ = json.Unmarshal(answer.Body, &wrappers) // what is not JSON has no message
	for _, wrapped := range wrappers {
		var fault struct{ Message string }
		if json.Unmarshal(wrapped, &fault) == nil && fault.Message != "" {
			return fmt.Errorf("%s (HTTP %d)", strings.TrimSpace(fault.Message), answer.Actual)
		}
	}
	return fmt.Errorf("%s %s: HTTP %d", answer.Method, answer.URL, answer.Actual)
}

const (
	quotaRemedy    = "free something in the project, or have its quota raised"
	flatRemedy     = "set provider.openstack.flatSecurityGroup, or have the quota raised"
	passwordRemedy = "Heat makes a trust for each stack, which Keystone denies to an application credential: " +
		"log in with a password"
)

// advice says what to do about a reason that the cloud gave.
func advice(reason string) string {
	for _, known := range [][2]string{
		{`quota.*security_group'`, flatRemedy},
		{`application.credential|trust`, passwordRemedy},
		{`key ?pair|the key \(`, "a key pair belongs to one user: have whoever made those machines run " +
			"`slipway node replace` on each, since new ones have none"},
		{`quota|limit ?exceeded|exceeds|overlimit`, quotaRemedy},
		{`no valid host`, "the cloud has no room for that flavor, zone or server-group policy: change machine.type, zones or serverGroup"},
		{`flavor`, "a flavor must stay while a machine that was made from it does; " +
			"otherwise choose a machine.type from `openstack flavor list`"},
		{`image`, "an image must stay, if only hidden, while a machine that was made from it does; otherwise choose a machine.image from `openstack image list`"},
		{`timed out`, "raise provider.openstack.timeout"},
		{`forbidden|not authorized|policy`, "ask the cloud's administrator for the role that this takes"},
	} {
		if regexp.MustCompile(`(?i)` + known[0]).MatchString(reason) {
			return known[1]
		}
	}
	return "mend that"
}
