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
