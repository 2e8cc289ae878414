name: slipway
version: ${VERSION}
arch: ${GOARCH}
section: admin
license: Apache-2.0
maintainer: The Slipway project
description: Makes machines, turns them into a Kubernetes cluster, and keeps it that way.
contents:
  - {src: slipway, dst: /usr/bin/slipway}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completions/slipway.bash, dst: /usr/share/bash-completion/completions/slipway}
  - {src: completions/slipway.fish, dst: /usr/share/fish/vendor_completions.d/slipway.fish}
  - {src: completions/_slipway, dst: /usr/share/zsh/vendor-completions/_slipway, packager: deb}
  - {src: completions/_slipway, dst: /usr/share/zsh/site-functions/_slipway, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/slipway/copyright}
  - {src: sbom.cdx.json, dst: /usr/share/doc/slipway/sbom.cdx.json}
overrides:
  deb:
    # For provider local, which `slipway init` chooses.
    recommends: [runc, nftables, mmdebstrap, debian-archive-keyring]
