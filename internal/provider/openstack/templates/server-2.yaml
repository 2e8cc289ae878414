heat_template_version: queens

description: >-
  One machine of a Slipway cluster, whatever its role: a server and its port,
  with a floating IP and a data volume if it is to have them.

parameters:
  name:
    description: The name of the server, and of its port and volume.
    type: string
  cluster_uid:
    description: Marks all that belongs to the cluster.
    type: string
  flavor:
    description: The flavor's ID.
    type: string
  image:
    description: The image's ID. A name could come to mean another image, and Heat would rebuild the server.
    type: string
  availability_zone:
    description: The zone, unless Nova is to choose.
    type: string
    default: ""
  scheduler_hints:
    description: Names the server group, if any.
    type: json
    default: {}
  volume_size:
    description: The size of the data volume in GiB, or 0 for none.
    type: number
    default: 0
{{- if .BootsFromVolume}}
  root_size:
    description: The size in GiB of the volume to boot from.
    type: number
{{- end}}
  volume_zone:
    description: The zone of the volumes, unless Cinder is to choose.
    type: string
    default: ""
  network:
    description: The network of the first port, which has the default route.
    type: string
  floating_network:
    description: The network to take a floating IP from, if any.
    type: string
    default: ""
  security_groups:
    description: The security groups of the first port.
    type: comma_delimited_list
  isolated_ports:
    description: Further ports, one for each isolated network.
    type: comma_delimited_list
    default: []
  cloud_config:
    description: The host name, login user and public keys, for cloud-init. It holds no secret.
    type: json

conditions:
  has_floating_ip: {not: {equals: [{get_param: floating_network}, ""]}}
  has_volume: {not: {equals: [{get_param: volume_size}, 0]}}
  has_volume_zone: {not: {equals: [{get_param: volume_zone}, ""]}}
  has_zone: {not: {equals: [{get_param: availability_zone}, ""]}}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      name: {get_param: name}
      network: {get_param: network}
      security_groups: {get_param: security_groups}
      tags: [{get_param: cluster_uid}]

  floating_ip:
    type: OS::Neutron::FloatingIP
    condition: has_floating_ip
    properties:
      floating_network: {get_param: floating_network}
      port_id: {get_resource: port}

  volume:
    type: OS::Cinder::Volume
    condition: has_volume
    properties:
      name: {get_param: name}
      size: {get_param: volume_size}
      availability_zone: {if: [has_volume_zone, {get_param: volume_zone}, null]}
      metadata: {slipway_uid: {get_param: cluster_uid}}
{{- if .BootsFromVolume}}

  root:
    type: OS::Cinder::Volume
    properties:
      name: {list_join: [".", [{get_param: name}, root]]}
      size: {get_param: root_size}
      image: {get_param: image}
      availability_zone: {if: [has_volume_zone, {get_param: volume_zone}, null]}
      metadata: {slipway_uid: {get_param: cluster_uid}}
{{- end}}

  # It has no key pair, which only its owner could see, and so no colleague could update the stack.
  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      flavor: {get_param: flavor}
{{- if not .BootsFromVolume}}
      image: {get_param: image}
{{- end}}
      availability_zone: {if: [has_zone, {get_param: availability_zone}, null]}
      scheduler_hints: {get_param: scheduler_hints}
      metadata:
        slipway_uid: {get_param: cluster_uid}
        slipway_volume: {if: [has_volume, {get_resource: volume}, ""]}
      networks:
        list_concat:
          - [{port: {get_resource: port}}]
          - repeat:
              for_each: {"%port%": {get_param: isolated_ports}}
              template: {port: "%port%"}
      # A network may have neither DHCP nor a metadata service.
      config_drive: true
      block_device_mapping_v2:
        list_concat:
{{- if .BootsFromVolume}}
          - [{volume_id: {get_resource: root}, boot_index: 0}]
{{- end}}
          # Attached from the first boot on. Slipway formats it, if it is blank, before anything writes there.
          - {if: [has_volume, [{volume_id: {get_resource: volume}, boot_index: -1}], []]}
      user_data_format: RAW
      user_data_update_policy: IGNORE
      user_data: {list_join: ["\n", ["#cloud-config", {get_param: cloud_config}]]}

outputs:
  address:
    description: The address of the first port.
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
