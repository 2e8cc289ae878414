- name: Say at login which cluster this host is in
  ansible.builtin.lineinfile:
    path: /etc/motd
    regexp: ^This host is in cluster
    line: This host is in cluster {{ slipway_cluster }}, pool {{ slipway_pool }}.
    create: true
    mode: "0644"
