# Push the image of ../Dockerfile to a registry of yours, and name it below. Then:
#   ./make-secrets.sh && kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, cluster.yaml, cronjob.yaml]
images:
  # No registry answers to the name in the manifests, so nothing runs until this is set.
  - {name: registry.invalid/dcolbm, newName: registry.invalid/dcolbm, newTag: latest}
