{{/*
CEL that is true if the API group in the given expression is not one of Kubernetes' own, present or future.
src/cluster/rbac.ts has the same rule with its reasons, and a test holds the two together.
*/}}
{{- define "crd-keeper.isCustomGroup" -}}
({{ . }}.contains('.') && (!{{ . }}.matches('^[^.]+([.](apiserver|authorization|metrics))?[.]k8s[.]io$') || {{ . }} in [
  'aadpodidentity.k8s.io', 'about.k8s.io', 'app.k8s.io', 'autoscaling.k8s.io', 'awsprovider.k8s.io',
  'azureprovider.k8s.io', 'certmanager.k8s.io', 'cluster.k8s.io', 'clusterregistry.k8s.io', 'externaldns.k8s.io',
  'kops.k8s.io', 'migration.k8s.io', 'objectstorage.k8s.io', 'prow.k8s.io', 'servicecatalog.k8s.io',
  'sparkoperator.k8s.io']))
{{- end }}
