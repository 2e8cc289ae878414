{{define "mark"}}<metadata><slipway:mark xmlns:slipway="urn:slipway">{{xml .}}</slipway:mark></metadata>{{end}}

{{define "network"}}
<network ipv6="yes">
  <name>{{.Name}}</name>
  {{template "mark" .Mark}}
  {{if .NAT}}<forward mode="nat"/>{{end}}
  <bridge stp="off"/>
  {{/* Machines have fixed addresses from cloud-init, so there is no DHCP. */}}
  {{if .Host.IsValid}}<ip family="{{if .Host.Addr.Is4}}ipv4{{else}}ipv6{{end}}" address="{{.Host.Addr}}" prefix="{{.Host.Bits}}"/>{{end}}
  {{if not .NAT}}<dns enable="no"/>{{end}}
</network>
{{end}}

{{define "pool"}}
<pool type="dir">
  <name>{{xml .Name}}</name>
  <target><path>{{xml .Path}}</path><permissions><mode>0711</mode></permissions></target>
</pool>
{{end}}

{{define "volume"}}
<volume>
  <name>{{.Name}}</name>
  <capacity>{{.Size}}</capacity>
  <allocation>0</allocation>
  <target><format type="{{.Format}}"/></target>
  {{if .Base}}<backingStore><path>{{xml .Base}}</path><format type="{{.BaseFormat}}"/></backingStore>{{end}}
</volume>
{{end}}

{{define "domain"}}
<domain type="{{if .Emulate}}qemu{{else}}kvm{{end}}">
  <name>{{.Name}}</name>
  <uuid>{{.UUID}}</uuid>
  <description>{{xml .Tags}}</description>
  {{template "mark" .Mark}}
  <memory unit="MiB">{{.Memory}}</memory>
  <vcpu>{{.CPUs}}</vcpu>
  <os><type arch="x86_64">hvm</type></os>
  <features><acpi/><apic/></features>
  <cpu mode="{{if .Emulate}}custom{{else}}host-passthrough{{end}}">{{if .Emulate}}<model>Westmere</model>{{end}}</cpu>
  <devices>
    <disk type="file"><driver type="qcow2" discard="unmap"/><source file="{{xml .Files}}root.qcow2"/><target dev="vda" bus="virtio"/></disk>
    <disk type="file"><driver type="raw"/><source file="{{xml .Files}}seed.iso"/><target dev="vdb" bus="virtio"/><readonly/></disk>
    {{- if .Volume}}
    <disk type="file"><driver type="qcow2" discard="unmap"/><source file="{{xml .Files}}data.qcow2"/><target dev="vdc" bus="virtio"/><serial>slipway-data</serial></disk>
    {{- end}}
    {{/* The machine writes its public host keys here, where they can be read through libvirt. */}}
    <disk type="file"><driver type="raw"/><source file="{{xml .Files}}keys.raw"/><target dev="vdd" bus="virtio"/><serial>slipway-keys</serial></disk>
    {{- range .Links}}
    <interface type="network"><source network="{{.Network}}"/><mac address="{{.MAC}}"/><model type="virtio"/></interface>
    {{- end}}
    <serial type="pty"/>
    {{/* Without one, the boot loader of Debian's cloud images restarts the machine for ever. */}}
    <video><model type="vga"/></video>
    <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>
  </devices>
</domain>
{{end}}
