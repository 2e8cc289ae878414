# What the peers' scripts share. They run in the folder of captured files, with MASTERS, WORKERS and NEWCOMERS as addresses.
set -eu
first=${MASTERS%% *}

# on ADDRESS SCRIPT runs as root, over one SSH connection a host.
on() {
	ssh -F /dev/null -i ~/.ssh/site -o LogLevel=ERROR -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -c aes128-gcm@openssh.com \
		-o ControlMaster=auto -o ControlPersist=20 -o ControlPath="$HOME/%h" "ops@$1" "sudo bash -ec $(printf %q "$2")"
}

# all FUNCTION ADDRESS... runs it for each at once.
all() {
	local work=$1 jobs=() job
	for host in "${@:2}"; do "$work" "$host" & jobs+=($!); done
	for job in "${jobs[@]}"; do wait "$job"; done
}

is_master() { [[ " $MASTERS " == *" $1 "* ]]; }

place_software() {
	if is_master "$1"; then on "$1" 'tar -xPf -' <master.software.tar; else on "$1" 'tar -xPf -' <worker.software.tar; fi
}

import_images='systemctl daemon-reload; systemctl start slipway-kernel containerd
	for image in /opt/slipway/*/*/image.tar; do /opt/slipway/bin/ctr -n k8s.io images import --local "$image" >/dev/null; done'
