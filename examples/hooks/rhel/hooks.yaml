# Registers RHEL hosts before Slipway installs packages there, and unregisters them before they leave:
#
#   RHSM_USER=... RHSM_PASSWORD=... slipway up -f cluster.yaml -f rhel/hooks.yaml
#
# For an activation key, put RHSM_ACTIVATION_KEY in place of the two below, and set vars.rhsm_org.
hooks:
  - name: rhel-subscribe
    when: beforeInstall
    script: subscribe.sh
    env:
      RHSM_USER: {fromEnv: RHSM_USER}
      RHSM_PASSWORD: {fromEnv: RHSM_PASSWORD}
  - name: rhel-unsubscribe
    when: beforeRemove
    script: unsubscribe.sh
