# Managed by Slipway. Mounts the data volume, and formats it only if it is blank.
set -eu
home=/var/lib/slipway-data
fail() { echo "$*" >&2; exit 1; }

find_disk() {
	for disk in {{.Patterns}}; do
		case $disk in *-part[0-9]*) ;; *) [ ! -b "$disk" ] || return 0 ;; esac
	done
	return 1
}

if ! mountpoint -q $home; then
	tries=0
	until find_disk; do
		[ $((tries += 1)) -le 60 ] || fail "there is no disk {{.Patterns}}: attach the volume again"
		sleep 1
	done
	# blkid exits with 2 both for a blank disk and for one that it cannot read.
	head -c 1048576 "$disk" >/dev/null
	status=0
	blkid --probe "$disk" >/dev/null || status=$?
	[ $status != 2 ] || mkfs.ext4 -q -L slipway-data "$disk"
	mkdir -p $home
	mount "$disk" $home || fail "$disk is not blank, and holds nothing that can be mounted: it was left as it is"
fi

for folder in{{range .Folders}} {{quote .}}{{end}}; do
	! mountpoint -q "$folder" || continue
	mkdir -p "$folder" "$home/${folder##*/}"
	[ -z "$(ls -A "$folder")" ] || fail "the volume would hide the files in $folder: move them to $home/${folder##*/}"
	mount --bind "$home/${folder##*/}" "$folder"
done
