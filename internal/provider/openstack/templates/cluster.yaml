{{define "groups"}}{{range .}}
        - get_resource: secgroup-{{.}}
{{- end}}{{end -}}
heat_template_version: queens

description: >-
  The machines of Kubernetes cluster {{.Name}}, and the networks around them.
  Slipway writes this from cluster.yaml, and its next run undoes changes made here.

parameters:
  slipway_format:
    description: The version of what Slipway reads back from this template.
    type: number
    default: {{.Format}}
  first_format:
    description: The version that the cluster was made in, whose defaults it keeps.
    type: number
    default: {{.FirstFormat}}
{{- with .BalancerProvider}}
  balancer_provider:
    description: Octavia's provider for the API's load balancer.
    type: string
    default: {{json .}}
{{- end}}
  cluster_uid:
    description: Marks all that belongs to this cluster.
    type: string
    default: {{json .UID}}
{{- if .Site.ProviderNetwork}}
  provider_network:
    description: The network that the machines are on.
    type: string
    default: {{json .Site.ProviderNetwork}}
{{- else}}
  external_network:
    description: The network that the router and floating IPs are on.
    type: string
    default: {{json .Site.ExternalNetwork}}
  subnet_cidr:
    description: The range of the machines' own network.
    type: string
    default: {{json .Site.Subnet}}
{{- end}}

resources:
{{- if not .Site.ProviderNetwork}}
  network:
    type: OS::Neutron::Net
    properties:
      name: {{json .Name}}

  subnet:
    type: OS::Neutron::Subnet
    properties:
      name: {{json .Name}}
      network: {get_resource: network}
      cidr: {get_param: subnet_cidr}
      dns_nameservers: {{json .NameServers}}

  router:
    type: OS::Neutron::Router
    properties:
      name: {{json .Name}}
      external_gateway_info: {network: {get_param: external_network}}

  router-interface:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}
{{end}}
{{- range $name, $cidr := .Networks}}
  network-{{$name}}:
    type: OS::Neutron::Net
    properties:
      name: {{$.Name}}-{{$name}}

  # It is isolated: it has no gateway, and machines read their addresses from their config drive.
  subnet-{{$name}}:
    type: OS::Neutron::Subnet
    properties:
      name: {{$.Name}}-{{$name}}
      network: {get_resource: network-{{$name}}}
      cidr: {{json $cidr}}
      ip_version: {{if $cidr.Addr.Is4}}4{{else}}6{{end}}
      gateway_ip: null
      enable_dhcp: false
{{end}}
{{- range $name, $key := .KeyPairs}}
  keypair-{{$name}}:
    type: OS::Nova::KeyPair
    properties:
      name: {{json $name}}
      public_key: {{json $key}}
{{end}}
{{- range $name, $policy := .ServerGroups}}
  servergroup-{{$name}}:
    type: OS::Nova::ServerGroup
    properties:
      name: {{$.Name}}-{{$name}}
      policies: [{{$policy}}]
{{end}}
{{- range $name, $_ := .Groups}}
  secgroup-{{$name}}:
    type: OS::Neutron::SecurityGroup
    properties:
      name: {{$.Name}}-{{$name}}
{{end}}
  # Each rule is a resource of its own, so that a change to one leaves no gap in the others.
{{- range $name, $_ := .Rules}}
  {{$name}}: # {{.Name}}
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: secgroup-{{.Group}}}
      ethertype: {{if .IPv6}}IPv6{{else}}IPv4{{end}}
      protocol: {{if and .IPv6 (not .First)}}ipv6-icmp{{else}}{{.Protocol}}{{end}}
{{- if .First}}
      port_range_min: {{.First}}
      port_range_max: {{.Last}}
{{- end}}
{{- if .Remote}}
      remote_group: {get_resource: secgroup-{{.Remote}}}
{{- else}}
      remote_ip_prefix: {{json .FromRange}}
{{- end}}
{{end}}
  # Each machine keeps the values that it was made with, so an update never rebuilds, resizes or replaces its server.
{{- range $server := .Servers}}
{{- range $network, $_ := .Networks}}
  port-{{$server.Name}}-{{$network}}:
    type: OS::Neutron::Port
    properties:
      name: {{$server.FullName}}.{{$network}}
      network: {get_resource: network-{{$network}}}
      fixed_ips: [{subnet: {get_resource: subnet-{{$network}}}}]
      security_groups:{{template "groups" index $server.Groups $network}}
      tags: [{get_param: cluster_uid}]
{{end}}
  machine-{{.Name}}:
    type: {{or .Template "server.yaml"}}
{{- if not $.Site.ProviderNetwork}}
    depends_on: router-interface
{{- end}}
    properties:
      name: {{.FullName}}
      cluster_uid: {get_param: cluster_uid}
      flavor: {{json .FlavorID}}
      image: {{json .ImageID}}
{{- if .OwnKeyPair}}
      key_name: {get_resource: keypair-{{.KeyPair}}}
{{- else if and .KeyPair (not .Template)}}
      key_name: {{json .KeyPair}}
{{- end}}
{{- with .Zone}}
      availability_zone: {{json .}}
{{- end}}
{{- with .Group}}
      scheduler_hints: {group: {get_resource: servergroup-{{.}}}}
{{- end}}
{{- with .Volume}}
      volume_size: {{.}}
{{- end}}
{{- with .Root}}
      root_size: {{.}}
{{- end}}
{{- with .VolumeZone}}
      volume_zone: {{json .}}
{{- end}}
      network: {{if $.Site.ProviderNetwork}}{get_param: provider_network}{{else}}{get_resource: network}{{end}}
{{- if .Floating}}
      floating_network: {get_param: external_network}
{{- end}}
      security_groups:{{template "groups" index .Groups ""}}
{{- with .Networks}}
      isolated_ports:
{{- range $network, $_ := .}}
        - get_resource: port-{{$server.Name}}-{{$network}}
{{- end}}
{{- end}}
      cloud_config: {{json .CloudConfig}}
    metadata:
      made_with: {{json .Made}}
{{end}}
{{- if .Balancer.Port}}
  balancer:
    type: OS::Octavia::LoadBalancer
{{- if .Site.ProviderNetwork}}
    properties:
      vip_subnet: {{json .Front.ID}}
{{- else}}
    depends_on: router-interface
    properties:
      vip_subnet: {get_resource: subnet}
{{- end}}
      name: {{.Name}}-api
{{- if .BalancerProvider}}
      provider: {get_param: balancer_provider}
{{- end}}
{{- $ovn := eq .BalancerProvider "ovn"}}

  balancer-listener:
    type: OS::Octavia::Listener
    properties:
      loadbalancer: {get_resource: balancer}
      protocol: TCP
      protocol_port: {{.Balancer.Port}}
{{- if $ovn}}
      # OVN keeps each client's address, so the machines' security groups say who is admitted.
{{- else}}
      # Octavia takes an empty list to admit anyone, so the machines' own range is always there.
      allowed_cidrs: {{json .APIFrom}}
{{- end}}

  balancer-pool:
    type: OS::Octavia::Pool
    properties:
      listener: {get_resource: balancer-listener}
      protocol: TCP
      lb_algorithm: {{if $ovn}}SOURCE_IP_PORT{{else}}ROUND_ROBIN{{end}}
    metadata:
      serves: {{json .Balancer}}

  balancer-check:
    type: OS::Octavia::HealthMonitor
    properties:
      pool: {get_resource: balancer-pool}
{{- if $ovn}}
      type: TCP
{{- else}}
      type: HTTPS
      url_path: {{json .Balancer.CheckPath}}
{{- end}}
      delay: 2
      timeout: 2
      max_retries: 1
{{range .Balancer.Members}}
  balancer-member-{{.}}:
    type: OS::Octavia::PoolMember
    properties:
      pool: {get_resource: balancer-pool}
      address: {get_attr: [machine-{{.}}, address]}
      protocol_port: {{$.Balancer.Port}}
{{end}}
{{- if not .Site.ProviderNetwork}}
  balancer-floating-ip:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: external_network}
      port_id: {get_attr: [balancer, vip_port_id]}
{{end}}
{{- end}}
outputs:
  addresses:
    description: Each machine's address on its own network.
    value:{{if not .Servers}} {}{{end}}
{{- range .Servers}}
      {{.Name}}: {get_attr: [machine-{{.Name}}, address]}
{{- end}}
{{- if .Balancer.Port}}
  api_address:
    description: Where people outside reach the Kubernetes API.
    value: {get_attr: {{if .Site.ProviderNetwork}}[balancer, vip_address]{{else}}[balancer-floating-ip, floating_ip_address]{{end}}}
{{- end}}
