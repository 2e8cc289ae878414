package spec

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"
)

const maxNameLength = 40

// textRule returns the check that a `check` or `keys` tag names.
func textRule(name string) func(string) error {
	switch name {
	case "":
		return nil
	case "clusterName":
		return clusterName
	case "dnsLabel":
		return dnsLabel
	case "dnsName":
		return dnsName
	case "nameOrIP":
		return nameOrIP
	case "certName":
		return func(text string) error { return nameOrIP(strings.TrimPrefix(text, "*.")) }
	case "address":
		return address
	case "jumpHosts":
		return jumpHosts
	case "ipv4Range":
		return ipv4Range
	case "ipv6Range":
		return ipv6Range
	case "ipRange":
		return ipRange
	case "networkName":
		return matching(`^[A-Za-z][\w-]{0,39}$`, "a network's name; use up to 40 letters, digits, _ and -, starting with a letter")
	case "sha256":
		return matching(`^[0-9a-f]{64}$`, "a SHA-256; write 64 hex digits in lower case, as sha256sum prints them")
	case "libvirtURI":
		return matching(`^qemu(\+unix)?:///system(\?.*)?$|^qemu\+ssh://[^/]+/system(\?.*)?$`, "a URI that Slipway can use; write qemu:///system or qemu+ssh://USER@HOST/system")
	case "publicKey":
		return publicKey
	case "recipient":
		return func(text string) error { _, err := ParseRecipient(text); return err }
	case "nameServer":
		return func(text string) error { _, err := ParseNameServer(text); return err }
	case "share":
		return matching(`^[1-9]\d{0,3}$|^([1-9]\d?|100)%$`, "a number of workers; write it as 2 or 10%")
	case "calendar":
		return matching(`^(?i:minutely|hourly|daily|weekly|monthly)$|^[\w ,.*/~-]*[\d*]:[\w ,:.*/+-]+$`, "a schedule as systemd reads it; write daily, hourly or a time such as *-*-* 03:00, not a line of cron")
	case "image":
		return matching(`^([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9_.-]*(/[a-z0-9][a-z0-9_.-]*)*(:\w[\w.-]{0,127})?$`, "an image; write [REGISTRY/]NAME:TAG, without a digest")
	case "release":
		return matching(`^\d+\.\d+\.\d+(-[\w.]+)?$`, "a version; write it as 1.4.5, without a v")
	case "labelKey":
		return labelKey
	case "labelValue":
		return labelValue
	case "annotationKey":
		return func(text string) error { return labelKey(strings.ToLower(text)) }
	case "version":
		return matching(`^\d+\.\d+(\.\d+)?$`, `a Kubernetes version; write it as "1.37" or 1.37.3, without a v`)
	case "word":
		return matching(`^[^-\pC\pZ][^\pC\pZ]*$`, "one word; it cannot hold spaces or start with a hyphen")
	case "registry":
		return matching(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9.-]*)(:\d+)?$`, "a registry; write HOST or HOST:PORT, without a scheme, path or range")
	case "hostPath":
		return matching(`^(/[\w.+@-]+)+$`, "a folder on a host; write an absolute path of letters, digits and ._+@-")
	case "filePath":
		return filePath
	case "fileMode":
		return matching(`^0?[4-7][0-7]{2}$`, "a mode that lets root read; write it in octal, as 0644")
	case "headerName":
		return matching(`^[A-Za-z0-9-]+$`, "a header's name; use letters, digits and hyphens")
	case "issuer":
		return matching(`^https://[\w.:/~-]*[\w~-]$`, "an issuer; write https://HOST[/PATH], with no closing slash")
	case "zone":
		return func(text string) error { return dnsName(Zone(text).Name()) }
	case "quantity":
		return matching(`^[1-9]\d*[KMGTP]i$|^[1-9]\d*[kMGTP]$`, "a size; write it as 500Mi, 10Gi or 2Ti")
	case "claim":
		return matching(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?/[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`, "a claim; write NAMESPACE/NAME")
	case "httpURL":
		return webURL("http", "https")
	case "httpsURL":
		return webURL("https")
	case "flagName":
		return matching(`^[A-Za-z0-9][\w.-]*$`, "a flag's name; write it without dashes or =, as in {max-pods: 50}")
	case "flagValue":
		return flagValue
	case "envName":
		return envName
	}
	panic("spec: no rule " + name)
}

func matching(pattern, what string) func(string) error {
	// Compiling all patterns would cost every command more than reading its spec does.
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(text string) error { return unless(compiled().MatchString(text), text, what) }
}

func unless(ok bool, text, what string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("%s is not %s", quote(text), what)
}

func clusterName(text string) error {
	if len(text) > maxNameLength {
		return fmt.Errorf("%s has %d characters; the limit is %d", quote(text), len(text), maxNameLength)
	}
	return dnsLabel(text)
}

func dnsLabel(text string) error {
	return unless(len(validation.IsDNS1123Label(text)) == 0, text,
		"usable in a host name; use lower-case letters and digits, with hyphens between them")
}

func dnsName(text string) error {
	ok := len(validation.IsDNS1123Subdomain(text)) == 0
	for label := range strings.SplitSeq(text, ".") {
		ok = ok && len(label) <= validation.DNS1123LabelMaxLength
	}
	return unless(ok, text, "a DNS name; use lower-case letters, digits and hyphens, with dots between the parts")
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// isNumeric spots a mistyped IPv4 address, which would otherwise pass for a name.
func isNumeric(text string) bool { return strings.Trim(text, "0123456789.") == "" }

func nameOrIP(text string) error {
	ok := isIP(text) && !strings.Contains(text, "%") || !isNumeric(text) && dnsName(strings.ToLower(text)) == nil
	return unless(ok, text, "a DNS name or an IP address; leave out any scheme and port")
}

var (
	// Looser than DNS, since it may be an alias in ~/.ssh/config or an inventory.
	sshName  = regexp.MustCompile(`^\w[\w.-]*$`)
	jumpHost = regexp.MustCompile(`^(?:ssh://)?(?:[^-\pC\pZ][^\pC\pZ]*@)?(?:\[([^\]]+)\]|([^:]+))(?::(\d+))?$`)
	variable = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func address(text string) error {
	ok := len(text) <= validation.DNS1123SubdomainMaxLength && !isNumeric(text) && sshName.MatchString(text) || isIP(text)
	return unless(ok, text, "a host name or an IP address; a user and a port go under ssh")
}

func jumpHosts(text string) error {
	for hop := range strings.SplitSeq(text, ",") {
		match := jumpHost.FindStringSubmatch(hop)
		ok := match != nil && address(match[1]+match[2]) == nil
		if ok && match[3] != "" {
			port, err := strconv.ParseUint(match[3], 10, 16)
			ok = err == nil && port > 0
		}
		if !ok {
			return unless(ok, hop, "a jump host; write [USER@]HOST[:PORT], several joined by commas without spaces")
		}
	}
	return nil
}

func ipv4Range(text string) error {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return unless(false, text, "an IPv4 range, such as 10.10.0.0/16")
	}
	return ipRange(text)
}

func ipv6Range(text string) error {
	if prefix, err := netip.ParsePrefix(text); err != nil || !prefix.Addr().Is6() {
		return unless(false, text, "an IPv6 range, such as fd00:10::/56")
	}
	return ipRange(text)
}

func ipRange(text string) error {
	prefix, _ := netip.ParsePrefix(text) // its type has parsed it
	return unless(prefix == prefix.Masked(), text, "the start of its range; write "+prefix.Masked().String())
}

func labelKey(text string) error {
	return unless(len(validation.IsQualifiedName(text)) == 0, text,
		"a Kubernetes key; write [DNS-PREFIX/]NAME, the name being at most 63 letters and digits, with -, _ or . between them")
}

func labelValue(text string) error {
	return unless(len(validation.IsValidLabelValue(text)) == 0, text,
		"a Kubernetes label value; use at most 63 letters and digits, with -, _ or . between them")
}

// The next four do not repeat the text, which may be a secret.

func publicKey(text string) error {
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err != nil || strings.ContainsAny(strings.TrimSpace(text), "\r\n") {
		return errors.New("this is not one SSH public key; write the line from a .pub file, such as ssh-ed25519 AAAA... name")
	}
	return nil
}

func webURL(schemes ...string) func(string) error {
	return func(text string) error {
		u, err := url.Parse(text)
		switch {
		case err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || strings.ContainsAny(text, " \"'"):
			return fmt.Errorf("this is not a URL; write it as %s://HOST[:PORT]", schemes[0])
		case u.User != nil:
			return errors.New("a URL here cannot hold credentials; a proxy's go under user and password")
		}
		return nil
	}
}

func flagValue(text string) error {
	if strings.ContainsAny(text, "\n\r\x00") {
		return errors.New("a flag's value cannot hold a line end or NUL; write it on one line")
	}
	return nil
}

func envName(text string) error {
	if !variable.MatchString(text) {
		return errors.New("this is not the name of an environment variable; write the name alone, without $")
	}
	return nil
}
