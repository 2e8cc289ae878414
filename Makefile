# Every target compiles as the packages source does, so that all share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false -tags=grpcnotrace)

DEMO_PACKAGES := runc nftables iptables iproute2 mmdebstrap debian-archive-keyring
TEST_PACKAGES := $(DEMO_PACKAGES) busybox-static openssh-server openssh-client sudo tcsh fish ansible-core tcpdump age openssl curl
LIBVIRT_PACKAGES := libvirt-daemon libvirt-daemon-driver-qemu qemu-system-x86 qemu-utils dnsmasq-base
MOTO := bin/moto/bin/moto_server
KUBEADM := bin/kubeadm/bin/kubeadm
PROMETHEUS := bin/prometheus/bin/prometheus
KUBE_ROUTER := bin/kube-router
VM_IMAGE := bin/debian.qcow2
HOST_IMAGES := $(addprefix bin/hosts/,bullseye bookworm trixie forky)
FIRST_RELEASE := bin/slipway-ff84b56
SHELLCHECK := bin/shellcheck/bin/shellcheck
LINT_VERSION := 2.12.2
LINT := bin/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

REAL_CLOUD := OS_CLIENT_CONFIG_FILE,SLIPWAY_TEST_OS_CLOUD,SLIPWAY_TEST_OS_IMAGE,SLIPWAY_TEST_OS_FLAVOR,SLIPWAY_TEST_OS_PROVIDER_NETWORK

# Local hosts need root. Go's settings go along, since the packages source compiles.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI,GOFLAGS,GOPROXY,CGO_ENABLED,$(REAL_CLOUD) env "PATH=$$PATH:/usr/sbin:/sbin")
SLIPWAY := $(AS_ROOT) $(CURDIR)/bin/slipway
E2E := $(AS_ROOT) env SLIPWAY_E2E_BINARY=$(CURDIR)/bin/slipway SLIPWAY_E2E_FIRST_RELEASE=$(CURDIR)/$(FIRST_RELEASE) \
	SLIPWAY_TEST_MOTO=$(CURDIR)/$(MOTO) SLIPWAY_TEST_HOST_IMAGES=$(CURDIR)/bin/hosts \
	SLIPWAY_TEST_PROMETHEUS=$(CURDIR)/$(PROMETHEUS) SLIPWAY_TEST_KUBE_ROUTER=$(CURDIR)/$(KUBE_ROUTER) \
	SLIPWAY_TEST_VM_IMAGE=$(CURDIR)/$(VM_IMAGE) SLIPWAY_TEST_KUBEADM=$(CURDIR)/$(KUBEADM) BENCH_JSON=$(abspath $(BENCH_JSON)) go test -tags e2e,grpcnotrace -count=1 -p 1 -v

.PHONY: build demo demo-down test test-unit test-guards test-race simulate test-e2e test-adopt test-operations test-openstack test-gce test-aws test-cloud test-libvirt test-hosts test-versions conformance soak bench cis dist test-dist test-packages lint

build:
	go build -o bin/slipway ./cmd/slipway

demo: build
	@scripts/install-packages $(DEMO_PACKAGES)
	@command -v micromamba >/dev/null || echo "micromamba is not installed. It is needed only if the upstream downloads do not answer: get it from https://mamba.readthedocs.io"
	@mkdir -p demo
	cd demo && { test -e cluster.yaml || ../bin/slipway init demo; } && $(SLIPWAY) up

demo-down: build
	cd demo && $(SLIPWAY) down --yes

test: build test-unit
	$(E2E) -timeout 25m -run '^TestCore' ./e2e

test-unit: test-packages
	go test ./...

# The dangerous paths, and the two promises to users of the first release.
test-guards: build test-packages $(FIRST_RELEASE)
	$(E2E) -timeout 40m -run '^TestGuard' ./e2e

# The race detector needs cgo.
test-race: test-packages
	@scripts/install-packages gcc libc6-dev
	CGO_ENABLED=1 go test -race $(addprefix ./internal/,artifact/... record remote rollout ui)
	CGO_ENABLED=1 go test -race ./internal/sim -histories 100

# SEED is that of the first history.
simulate:
	go test -count=1 -timeout 0 -run '^TestHistories' ./internal/sim -seed $(or $(SEED),1) -histories $(or $(HISTORIES),100000)

test-e2e: build test-packages $(FIRST_RELEASE)
	$(E2E) -timeout 120m -skip '^Test(OpenStack|GCE|AWS|Cloud|Libvirt|Hosts(Mixed|Laptop)|Adopt|Operations|Soak|Bench|Dist|Versions|Conformance)' ./internal/provider/local ./internal/render ./internal/host ./e2e

# ONLY is Kubeadm or Kubespray.
test-adopt: build test-packages $(KUBEADM)
	$(E2E) -timeout 60m -run '^TestAdopt$(ONLY)' ./e2e

# ONLY is Settings, Trouble, LoadBalancer, TwoControlPlaneHosts or OwnNetwork.
test-operations: build test-packages $(PROMETHEUS) $(KUBE_ROUTER) $(VM_IMAGE)
	@scripts/install-packages strace $(LIBVIRT_PACKAGES)
	$(E2E) -timeout 90m -run '^TestOperations$(ONLY)' ./e2e

$(PROMETHEUS):
	micromamba create --quiet --yes --prefix $(CURDIR)/bin/prometheus -c conda-forge --override-channels prometheus

# Slipway's own build has only the firewall.
$(KUBE_ROUTER):
	rm -rf $@.source && mkdir -p $@.source
	for file in go.mod go.sum; do cp internal/artifact/gobuild/modules/core/$$file.txt $@.source/$$file; done
	go -C $@.source build -mod=mod -o $(CURDIR)/$@ github.com/cloudnativelabs/kube-router/v2/cmd/kube-router
	rm -rf $@.source

test-openstack: build test-packages
	@scripts/install-packages python3-heat
	$(E2E) -timeout 30m ./internal/provider/openstack
	$(E2E) -timeout 120m -run '^TestOpenStack' ./e2e

# The first run compiles every Kubernetes version that has no prebuilt package.
test-versions: build test-packages $(FIRST_RELEASE)
	$(E2E) -timeout 0 -run '^TestVersions' ./e2e

# A released Slipway, built from its commit.
bin/slipway-%:
	rm -rf $@.source && mkdir -p $@.source
	git archive $* | tar -x -C $@.source
	go -C $@.source build -buildvcs=false -o $(CURDIR)/$@ ./cmd/slipway
	rm -rf $@.source

# VERSION is a minor or a patch, FOCUS a regular expression for test names, and IMAGES upstream or stand-ins.
# The shell takes FOCUS from its environment, so that any character in it stays text.
conformance: export CONFORMANCE_FOCUS := $(value FOCUS)
conformance: build test-packages
	cd e2e && $(E2E) -timeout 0 -run '^TestConformance' -kubernetes '$(VERSION)' -focus "$$CONFORMANCE_FOCUS" \
		-images '$(IMAGES)' -junit $(abspath $(or $(JUNIT),bin/conformance/junit.xml))

# SEED and STEPS choose the sequence.
soak: build test-packages
	$(E2E) -timeout 0 -run '^TestSoak' ./e2e -seed $(or $(SEED),1) -steps $(or $(STEPS),20)

# ONLY is cluster or fleet, RUNS how often each side runs, and BENCH_JSON a file for the ratios.
bench: build test-packages $(KUBEADM)
	$(E2E) -timeout 0 -run '^TestBench/$(ONLY)' ./e2e -runs $(or $(RUNS),3)

$(KUBEADM):
	micromamba create --quiet --yes --prefix $(CURDIR)/bin/kubeadm -c conda-forge --override-channels kubernetes-node=1.34.3 kubernetes-server=1.34.3

cis: build test-packages
	$(E2E) -run '^TestHardening' ./e2e -update

dist:
	scripts/dist

test-dist: build test-packages dist
	$(E2E) -timeout 30m -run '^TestDist' ./e2e

test-gce: build test-packages
	$(E2E) -timeout 30m ./internal/provider/gce
	$(E2E) -timeout 30m -run '^TestGCE' ./e2e

test-aws: build test-packages $(MOTO)
	$(E2E) -timeout 30m ./internal/provider/aws
	$(E2E) -timeout 30m -run '^TestAWS' ./e2e

# PROVIDER is aws, gce or openstack. It needs no root, and uses a real account.
test-cloud:
	@scripts/check-cloud-credentials '$(PROVIDER)'
	$(MAKE) build
	cd e2e && SLIPWAY_E2E_BINARY=$(CURDIR)/bin/slipway go test -tags e2e,grpcnotrace -count=1 -v -timeout 0 -run '^TestCloud' -provider '$(PROVIDER)'

test-libvirt: build test-packages $(VM_IMAGE)
	@scripts/install-packages $(LIBVIRT_PACKAGES)
	$(E2E) -timeout 60m ./internal/provider/libvirt
	$(E2E) -timeout 60m -run '^TestLibvirt' ./e2e

test-hosts: build test-packages $(HOST_IMAGES)
	@scripts/install-packages qemu-system-x86 qemu-utils e2fsprogs
	$(E2E) -timeout 120m -run '^TestHosts(Mixed|Laptop)' ./e2e

bin/hosts/%: scripts/build-host-image
	@scripts/install-packages mmdebstrap debian-archive-keyring apt-utils e2fsprogs
	$(AS_ROOT) scripts/build-host-image $* $(CURDIR)/$@

$(MOTO):
	micromamba create --quiet --yes --prefix $(CURDIR)/bin/moto -c conda-forge --override-channels moto flask flask-cors

$(VM_IMAGE): scripts/build-vm-image
	@scripts/install-packages mmdebstrap debian-archive-keyring syslinux syslinux-common mtools dosfstools fdisk e2fsprogs qemu-utils
	$(AS_ROOT) scripts/build-vm-image $@

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

$(SHELLCHECK):
	micromamba create --quiet --yes --prefix $(CURDIR)/bin/shellcheck -c conda-forge --override-channels shellcheck

# Its cache holds file paths, so one that is shared reports the findings of another checkout.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(LINT) $(SHELLCHECK)
	scripts/check-columns
	scripts/check-shell $(CURDIR)/$(SHELLCHECK)
	go vet -tags e2e,grpcnotrace ./...
	$(LINT) run

# conda-forge's build takes seconds, and compiling it minutes.
$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/bin/golangci-lint-$(LINT_VERSION) -c conda-forge --override-channels golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi
