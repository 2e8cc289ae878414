# Managed by Slipway. A folder that is there already keeps its owner and mode.
set -e
{{- range .Folders}}
mkdir -p -m 0777 {{quote .}}
{{- end}}
{{- if .ForPods}}
# SELinux lets pods write only to container_file_t. A folder that holds someone else's files keeps its label.
for folder in{{range .ForPods}} {{quote .}}{{end}}; do
	mkdir -p "$folder"
	if [ "$folder" = {{quote .OurFolder}} ] || [ -z "$(ls -A --ignore=lost+found "$folder")" ]; then
		chcon -t container_file_t -l s0 "$folder"
	fi
done
{{- end}}
{{- if .Exports}}
systemctl start nfs-server
exportfs -r
{{- end}}
