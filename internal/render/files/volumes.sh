# Managed by Slipway. A folder that is there already keeps its owner and mode.
set -e
{{- range .Folders}}
mkdir -p -m 0777 {{quote .}}
{{- end}}
{{- if .Exports}}
systemctl start nfs-server
exportfs -r
{{- end}}
