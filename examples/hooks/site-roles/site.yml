# Slipway's inventory has a group for each role, such as control_plane and worker, and pool_NAME for each pool.
- name: Apply the site's roles
  hosts: all
  gather_facts: false
  roles: [motd]
