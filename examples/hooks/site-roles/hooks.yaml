# Applies a site's own Ansible roles to every host before Kubernetes is installed there:
#
#   slipway up -f cluster.yaml -f site-roles/hooks.yaml
hooks:
  - name: site-roles
    when: beforeInstall
    # $1 is the first input. A change to any input makes the hook run again.
    command: ansible-playbook --limit "$SLIPWAY_HOSTS" "$1"
    inputs: [site.yml, roles]
