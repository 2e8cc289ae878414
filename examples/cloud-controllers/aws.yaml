# slipway up -f cluster.yaml -f aws.yaml
provider:
  aws: {instanceProfile: kubernetes} # with the policies that both projects' documentation lists
settings:
  kubelet: {cloudProvider: external}
services:
  charts:
    # It finds an instance by its Node's providerID, or by a name that is the instance's ID or private DNS name.
    # Slipway's names are neither: set providerID with an afterInstall hook, or the kubelet's flag provider-id for each host.
    aws-cloud-controller-manager:
      repo: https://kubernetes.github.io/cloud-provider-aws
      chart: aws-cloud-controller-manager
      version: 0.0.9
      namespace: kube-system
      values:
        hostNetworking: true # only that reaches the instance's credentials
        args: [--cloud-provider=aws, --configure-cloud-routes=false]
    aws-ebs-csi-driver:
      repo: https://kubernetes-sigs.github.io/aws-ebs-csi-driver
      chart: aws-ebs-csi-driver
      version: 2.52.1
      namespace: kube-system # put its credentials in the Secret aws-secret
