#!/bin/sh
# Registers a RHEL host with Red Hat or a Satellite. It leaves other systems, and a registration that is there, alone.
# It reads the variables rhsm_org and rhsm_repos (names with spaces between them), if they are set under vars.
set -eu

. /etc/os-release
[ "$ID" = rhel ] || exit 0

if ! subscription-manager identity >/dev/null 2>&1; then
	# The note goes first, so that a run that is cut off still unregisters later.
	touch /etc/rhsm/registered-by-slipway
	set -- ${SLIPWAY_VAR_rhsm_org:+"--org=$SLIPWAY_VAR_rhsm_org"}
	if [ -n "${RHSM_ACTIVATION_KEY:-}" ]; then
		# subscription-manager takes a key only as an argument, which the host's users can see while it runs.
		subscription-manager register "$@" --activationkey="$RHSM_ACTIVATION_KEY"
	else
		# It prompts for what its arguments lack, and without a terminal reads the answers here.
		printf '%s\n' "$RHSM_USER" "$RHSM_PASSWORD" | subscription-manager register "$@"
	fi
fi

for repo in ${SLIPWAY_VAR_rhsm_repos:-}; do
	subscription-manager repos --enable="$repo"
done
