# A layer over cache.yaml, for TestOperations*.
hostTools: true
services: {router: {}, loadBalancer: {}}
