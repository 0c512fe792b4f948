{{- $policy := dict "root" . "namespace" "" "suffix" "-protect-namespace" -}}
# Without its namespace, the install would lose every snapshot, and its webhooks would refuse every CRD change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "crd-keeper.metadata" $policy | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        resourceNames: [{{ quote .Release.Namespace }}]
        operations: [DELETE]
        scope: "*"
  validations:
    - expression: has(oldObject.metadata.deletionTimestamp)
      reason: Forbidden
      message: >-
        this namespace holds crd-keeper and its snapshots, so it stays while the install stands.
        "helm uninstall" and "kubectl delete -f install.yaml" remove everything else.
        After that, deleting the namespace, also by running "kubectl delete -f" again, deletes the snapshots for good:
        look at "crd-keeper snapshots -n {{ .Release.Namespace }}" first
---
{{ include "crd-keeper.policyBinding" $policy }}
