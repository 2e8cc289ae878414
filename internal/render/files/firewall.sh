# Managed by Slipway. Usage: sh firewall.sh open | check | close
set -eu
pods={{if .Pods.IsValid}}{{.Pods}}{{end}}
# The last input rule carries this, which tells these rules from an older set that someone saved and restored.
digest=slipway-{{.Digest}}
# A rich rule has no comment, so ours are known by their priority. A negative one precedes a zone's reject rules.
mark='rule priority="-31415"'
# This file exists while the pod range is in firewalld's trusted zone because we put it there.
trusted=/var/lib/slipway/firewalld-trusted

iptables_rules() {
	cat <<END
-A SLIPWAY-INPUT -i lo -j ACCEPT
{{- range .Openings}}
-A SLIPWAY-INPUT{{if .From.IsValid}} -s {{.From}}{{end}} -p {{.Protocol}}{{if .First}} --dport {{.Ports ":"}}{{end}} -j ACCEPT
{{- end}}
{{- if .Pods.IsValid}}
-A SLIPWAY-INPUT -s $pods -j ACCEPT
-A SLIPWAY-FORWARD -s $pods -j ACCEPT
-A SLIPWAY-FORWARD -d $pods -j ACCEPT
{{- end}}
-A SLIPWAY-INPUT -m conntrack --ctstate ESTABLISHED,RELATED --ctdir REPLY -m comment --comment $digest -j ACCEPT
END
}

# nft_rules takes a family and a table.
nft_rules() {
	cat <<END
add rule $* slipway-input iifname lo accept
{{- range .Openings}}
add rule $* slipway-input {{if .From.IsValid}}ip saddr {{.From}}{{else}}meta nfproto ipv4{{end}} {{if .First}}{{.Protocol}} dport {{.Ports "-"}}{{else}}ip protocol {{.Protocol}}{{end}} accept
{{- end}}
{{- if .Pods.IsValid}}
add rule $* slipway-input ip saddr $pods accept
add rule $* slipway-forward ip saddr $pods accept
add rule $* slipway-forward ip daddr $pods accept
{{- end}}
add rule $* slipway-input ct state established,related ct direction reply accept comment "$digest"
END
}

firewalld_rules() {
	cat <<END
{{- range .Openings}}
$mark family="ipv4"{{if .From.IsValid}} source address="{{.From}}"{{end}} {{if .First}}port port="{{.Ports "-"}}" protocol="{{.Protocol}}"{{else}}protocol value="{{.Protocol}}"{{end}} accept
{{- end}}
END
}

{{.Functions}}

{{template "firewall-verbs.sh"}}
