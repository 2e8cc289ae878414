apiVersion: v2
name: kube-router
version: 0.1.0
