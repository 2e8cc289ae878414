version: "2"

run:
  build-tags: [e2e, grpcnotrace]

linters:
  default: standard
  enable: [bodyclose, depguard, durationcheck, errorlint, gocheckcompilerdirectives, nilnesserr, nolintlint, reassign, unconvert]
  settings:
    depguard:
      # Imports go one way, down this list. Each rule covers its package and all above it, and denies the next.
      rules:
        before-spec:
          files: ["**/internal/{progress,wait,layout,isolate}/**"]
          deny: [{pkg: slipway/internal/spec}]
        before-ansible:
          files: ["**/internal/{progress,wait,layout,isolate,spec}/**"]
          deny: [{pkg: slipway/internal/ansible}, {pkg: slipway/internal/legacy}, {pkg: slipway/internal/distro}, {pkg: slipway/internal/openssh}]
        before-remote:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh}/**"]
          deny: [{pkg: slipway/internal/remote}]
        before-release:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote}/**"]
          deny: [{pkg: slipway/internal/release}]
        before-artifact:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release}/**"]
          deny: [{pkg: slipway/internal/artifact}]
        before-ports:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact}/**"]
          deny: [{pkg: slipway/internal/ports}]
        before-provider:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports}/**"]
          deny: [{pkg: slipway/internal/provider}]
        before-cloudcontrol:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider}/**"]
          deny: [{pkg: slipway/internal/cloudcontrol}]
        before-record:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol}/**"]
          deny: [{pkg: slipway/internal/record}]
        before-facts:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record}/**"]
          deny: [{pkg: slipway/internal/backup}, {pkg: slipway/internal/facts}]
        before-topology:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts}/**"]
          deny: [{pkg: slipway/internal/topology}]
        before-preflight:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology}/**"]
          deny: [{pkg: slipway/internal/versions}, {pkg: slipway/internal/preflight}]
        before-pki:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight}/**"]
          deny: [{pkg: slipway/internal/pki}]
        before-kubeadm:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki}/**"]
          deny: [{pkg: slipway/internal/kubeadm}]
        before-desired:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm}/**"]
          deny: [{pkg: slipway/internal/desired}]
        before-render:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired}/**"]
          deny: [{pkg: slipway/internal/render}]
        before-plan:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render}/**"]
          deny: [{pkg: slipway/internal/plan}]
        before-world:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan}/**"]
          deny: [{pkg: slipway/internal/world}]
        before-decide:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world}/**"]
          deny: [{pkg: slipway/internal/decide}]
        before-host:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide}/**"]
          deny: [{pkg: slipway/internal/host}, {pkg: slipway/internal/etcd}, {pkg: slipway/internal/kube$}]
        before-observe:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube}/**"]
          deny: [{pkg: slipway/internal/observe}]
        before-rollout:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe}/**"]
          deny: [{pkg: slipway/internal/rollout}]
        before-engine:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout}/**"]
          deny: [{pkg: slipway/internal/engine}]
        before-statedir:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine}/**"]
          deny: [{pkg: slipway/internal/statedir}]
        before-inputs:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine,statedir}/**"]
          deny: [{pkg: slipway/internal/inputs}]
        before-site:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine,statedir,inputs}/**"]
          deny: [{pkg: slipway/internal/site}]
        before-inspect:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine,statedir,inputs,site}/**"]
          deny: [{pkg: slipway/internal/inspect}, {pkg: slipway/internal/sim}]
        before-ui:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine,statedir,inputs,site,inspect,sim}/**"]
          deny: [{pkg: slipway/internal/ui}]
        before-cli:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,distro,openssh,remote,release,artifact,ports,provider,cloudcontrol,record,backup,facts,topology,versions,preflight,pki,kubeadm,desired,render,plan,world,decide,host,etcd,kube,observe,rollout,engine,statedir,inputs,site,inspect,sim,ui}/**"]
          deny: [{pkg: slipway/internal/cli}]
        pure:
          files: ["**/internal/{world,decide,plan,topology,versions,preflight,kubeadm,cloudcontrol}/*.go", "!$test"]
          list-mode: lax
          allow: [net/netip, net/url]
          deny:
            - {pkg: os, desc: deciding reads no file}
            - {pkg: net, desc: deciding opens no connection}
            - {pkg: context, desc: deciding waits for nothing}
        e2e:
          files: ["**/e2e/**"]
          list-mode: lax
          allow: [slipway/internal/isolate, slipway/internal/provider, slipway/internal/spec] # to make bare servers
          deny: [{pkg: slipway/, desc: e2e tests go through the binary}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
