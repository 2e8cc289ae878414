# Conformance tests that fail for a reason that is not Slipway's. `make conformance` fails if one of them passes.
#
# - test: its whole name, as the JUnit file has it
#   cause: stand-in image, or kernel
#   why: what is missing
#
# A stand-in image is a cause only in a run that uses the stand-ins.
- test: "[sig-node] ImageVolume should succeed with pod and pull policy of Always [LinuxOnly] [MinimumKubeletVersion:1.35] [Conformance]"
  cause: stand-in image
  why: the volume mounts and has its files, but the test then expects the image's /etc/os-release to be Alpine's, and the stand-in is Debian
- test: "[sig-node] ConfigMap should be consumable as environment variable names with various prefixes [Conformance]"
  cause: stand-in image
  why: the container gets the variable data-1, but the test prints it through sh, and Debian's BusyBox shell drops names with a hyphen
- test: "[sig-node] ConfigMap should be consumable via the environment [Conformance] [NodeConformance]"
  cause: stand-in image
  why: the container gets the variable data-1, but the test prints it through sh, and Debian's BusyBox shell drops names with a hyphen
- test: "[sig-node] Secrets should be consumable as environment variable names variable names with various prefixes [Conformance]"
  cause: stand-in image
  why: the container gets the variable data-1, but the test prints it through sh, and Debian's BusyBox shell drops names with a hyphen
- test: "[sig-node] Secrets should be consumable via the environment [Conformance] [NodeConformance]"
  cause: stand-in image
  why: the container gets the variable data-1, but the test prints it through sh, and Debian's BusyBox shell drops names with a hyphen
