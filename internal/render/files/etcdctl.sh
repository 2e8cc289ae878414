#!/bin/sh
# Managed by Slipway. etcdctl talks to this host's member, unless you give --endpoints.
# It takes the later of two flags, and refuses a flag beside the variable of the same name.
keys={{.Keys}}
[ -n "${ETCDCTL_CACERT:-}" ] || set -- --cacert="$keys/ca.crt" "$@"
[ -n "${ETCDCTL_CERT:-}" ] || set -- --cert="$keys/server.crt" --key="$keys/server.key" "$@"
exec "{{.Program}}" "$@"
