# Needs the KubeRay operator, an S3 bucket, and the secrets that docs/cluster.md creates.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: plat
resources: [network.yaml, mlflow.yaml, dask.yaml, ray.yaml, retrain.yaml]
generatorOptions:
  disableNameSuffixHash: true  # kustomize would not rename them inside a RayCluster
configMapGenerator:
  - name: plat
    files: [plat.toml, dask-tls.yaml]
  - name: plat-environment
    literals:
      - DASK_CONFIG=/etc/plat/config/dask-tls.yaml
      - AWS_DEFAULT_REGION=us-east-1
      # Add AWS_ENDPOINT_URL=... for storage other than Amazon's.
images:
  - {name: plat, newName: plat, newTag: 0.2.0}  # newName: where you pushed infra/Dockerfile's image
