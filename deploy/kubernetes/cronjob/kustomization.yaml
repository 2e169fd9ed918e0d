apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: driftd
resources:
  - ../base
  - cronjob.yaml
  - volume.yaml
configMapGenerator:
  - name: driftd
    files:
      - driftd.toml
images:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  - name: driftd
    newName: registry.example.com/driftd
    newTag: 0.1.0
