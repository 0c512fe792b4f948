{{- with .Values.protectObjects -}}
{{- $policy := dict "root" $ "namespace" "" "suffix" "-protect-objects" -}}
# The API server enforces this by itself, so it holds whether or not the server runs.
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
      {{- range uniq . }}
      {{- $crd := splitn "." 2 . }}
      - apiGroups: [{{ quote $crd._1 }}]
        apiVersions: ["*"]
        resources: [{{ quote $crd._0 }}]
        operations: [DELETE]
        scope: "*"
      {{- end }}
  variables:
    {{- /* The name is the object's own, because a delete of a collection has none in the request. */}}
    - name: target
      expression: >-
        request.resource.resource + '.' + request.resource.group + ' ' + oldObject.metadata.name
        + (has(oldObject.metadata.namespace) ? ' -n ' + oldObject.metadata.namespace : '')
  validations:
    # An object that is already terminating cannot be saved, and refusing would only hold up its cleanup.
    - expression: >-
        oldObject.metadata.?annotations[?'crd-keeper/allow-delete'].orValue('') == 'true'
        || has(oldObject.metadata.deletionTimestamp)
      reason: Forbidden
      messageExpression: >-
        'crd-keeper protects this object from deletion. To allow it, run: kubectl annotate '
        + variables.target + ' crd-keeper/allow-delete=true --overwrite'
---
{{ include "crd-keeper.policyBinding" $policy }}
{{- end }}
