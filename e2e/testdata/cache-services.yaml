# A layer over cache.yaml, for the tests that are not TestCore*.
pools:
  infra: {roles: [infra], count: 1}
  dns: {roles: [dns], count: 1}
services: {router: {}, registry: {}, metrics: {}, volumes: {}}
