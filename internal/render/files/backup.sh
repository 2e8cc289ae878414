# Managed by Slipway. Writes the same file as `slipway backup`.
set -eu
umask 077
mkdir -p {{.Dir}}
cd {{.Dir}}
rm -rf .work
mkdir .work
trap 'rm -rf {{.Dir}}/.work' EXIT
file={{.Name}}-$(date -u +%Y%m%dT%H%M%SZ).backup snapshot=.work/snapshot.db

# etcd ends a snapshot with its SHA-256.
whole() { [ "$(head -c -32 $snapshot | sha256sum | cut -c-64)" = "$(tail -c 32 $snapshot | od -An -v -tx1 | tr -d ' \n')" ]; }

printf '{"format": {{.Format}}, "taken": "%s"}\n' "$(date -u +%Y-%m-%dT%H:%M:%SZ)" >.work/backup.json
for endpoint in{{range .Endpoints}} {{quote .}}{{end}}; do
	curl --silent --show-error --fail --globoff --noproxy '*' --connect-timeout 5 --data '{}' --cacert {{.PKI}}/etcd/ca.crt \
		--cert {{.PKI}}/apiserver-etcd-client.crt --key {{.PKI}}/apiserver-etcd-client.key "$endpoint/v3/maintenance/snapshot" |
		sed -n 's/.*"blob": *"\([^"]*\)".*/\1/p' | base64 -d >$snapshot || true
	! whole || break
done
whole || { echo "etcd gave no whole snapshot: see journalctl -u etcd, and the room in {{.Dir}}" >&2; exit 1; }
cp {{.Record}} .work/record.json
tar -czf .work/backup -C .work backup.json record.json snapshot.db
{{- if .Recipients}}
age{{range .Recipients}} -r {{quote .}}{{end}} -o .work/sealed .work/backup
mv .work/sealed .work/backup
{{- end}}
sync .work/backup
mv .work/backup "$file"
touch {{.Mark}}

printf '%s\n' {{.Name}}-[0-9]*Z.backup | head -n -{{.Keep}} | while read -r old; do rm "$old"; done
{{- with .Send}}
sh -e {{.}} "$PWD/$file"
{{- end}}
