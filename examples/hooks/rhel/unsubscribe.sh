#!/bin/sh
# Unregisters a host, if it was subscribe.sh that registered it.
set -eu

note=/etc/rhsm/registered-by-slipway
[ -e "$note" ] || exit 0
# Red Hat's servers may be out of reach, so the certificate says whether there is anything to undo.
[ ! -e /etc/pki/consumer/cert.pem ] || subscription-manager unregister
rm "$note"
