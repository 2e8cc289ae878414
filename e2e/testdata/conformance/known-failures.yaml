# Conformance tests that fail for a reason that is not Slipway's. `make conformance` fails if one of them passes.
#
# - test: its whole name, as the JUnit file has it
#   cause: stand-in image, or kernel
#   why: what is missing
#
# A stand-in image is a cause only in a run that uses the stand-ins.
[]
