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
          deny: [{pkg: slipway/internal/ansible}, {pkg: slipway/internal/legacy}]
        before-remote:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy}/**"]
          deny: [{pkg: slipway/internal/remote}]
        before-release:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote}/**"]
          deny: [{pkg: slipway/internal/release}]
        before-artifact:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release}/**"]
          deny: [{pkg: slipway/internal/artifact}]
        before-ports:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact}/**"]
          deny: [{pkg: slipway/internal/ports}]
        before-provider:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports}/**"]
          deny: [{pkg: slipway/internal/provider}]
        before-record:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider}/**"]
          deny: [{pkg: slipway/internal/record}]
        before-facts:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record}/**"]
          deny: [{pkg: slipway/internal/backup}, {pkg: slipway/internal/facts}]
        before-topology:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts}/**"]
          deny: [{pkg: slipway/internal/topology}]
        before-preflight:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology}/**"]
          deny: [{pkg: slipway/internal/versions}, {pkg: slipway/internal/preflight}]
        before-pki:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight}/**"]
          deny: [{pkg: slipway/internal/pki}]
        before-desired:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki}/**"]
          deny: [{pkg: slipway/internal/desired}]
        before-render:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired}/**"]
          deny: [{pkg: slipway/internal/render}]
        before-plan:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render}/**"]
          deny: [{pkg: slipway/internal/plan}]
        before-etcd:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render,plan}/**"]
          deny: [{pkg: slipway/internal/etcd}, {pkg: slipway/internal/kube}]
        before-rollout:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render,plan,etcd,kube}/**"]
          deny: [{pkg: slipway/internal/rollout}]
        before-cluster:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render,plan,etcd,kube,rollout}/**"]
          deny: [{pkg: slipway/internal/cluster}]
        before-ui:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render,plan,etcd,kube,rollout,cluster}/**"]
          deny: [{pkg: slipway/internal/ui}]
        before-cli:
          files: ["**/internal/{progress,wait,layout,isolate,spec,ansible,legacy,remote,release,artifact,ports,provider,record,backup,facts,topology,versions,preflight,pki,desired,render,plan,etcd,kube,rollout,cluster,ui}/**"]
          deny: [{pkg: slipway/internal/cli}]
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
