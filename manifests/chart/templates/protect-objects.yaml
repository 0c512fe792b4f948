{{- /* Takes the metadata arguments, the `entries`, an `action`, and how the `message` begins. */ -}}
{{- define "crd-keeper.protectObjects" -}}
{{- $names := list -}}
{{- $patterns := list -}}
{{- range uniq .entries -}}
{{- if contains "*" . -}}
{{- $patterns = replace "." "[.]" . | replace "*" ".*" | append $patterns -}}
{{- else -}}
{{- $names = append $names . -}}
{{- end -}}
{{- end }}
---
# The API server enforces this by itself, so it holds whether or not the server runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "crd-keeper.metadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      {{- range $patterns | empty | ternary $names (list "*.*") }}
      {{- $crd := splitn "." 2 . }}
      - apiGroups: [{{ quote $crd._1 }}]
        apiVersions: ["*"]
        resources: [{{ quote $crd._0 }}]
        operations: [DELETE]
        scope: "*"
      {{- end }}
  {{- if $patterns }}
    # A rule cannot hold a pattern, so a condition picks the resources. This spares the busiest groups from it.
    excludeResourceRules:
      - apiGroups: ["", apps, batch]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [DELETE]
        scope: "*"
  matchConditions:
    - name: listed
      expression: |-
        {{- with $names }}
        (request.resource.resource + '.' + request.resource.group) in {{ toJson . }} ||
        {{- end }}
        (request.resource.resource + '.' + request.resource.group).matches('^({{ join "|" $patterns }})$') &&
        {{- include "crd-keeper.isCustomGroup" "request.resource.group" | nindent 8 }}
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
        '{{ .message }} To allow it, run: kubectl annotate '
        + variables.target + ' crd-keeper/allow-delete=true --overwrite'
---
{{- /* The server and `crd-keeper audit` read the entries from this annotation. */}}
{{ include "crd-keeper.policyBinding" (merge (dict "annotations" (dict "crd-keeper/protect-objects" (join "," (uniq .entries)))) .) }}
{{- end }}

{{- with .Values.protectObjects }}
{{- $message := "crd-keeper protects this object from deletion." }}
{{- include "crd-keeper.protectObjects" (dict "root" $ "namespace" "" "suffix" "-protect-objects" "entries" . "message" $message) }}
{{- end }}
{{- with .Values.protectObjectsWarn }}
{{- $message := "crd-keeper would refuse to delete this object if protectObjects named it." }}
{{- include "crd-keeper.protectObjects" (dict "root" $ "namespace" "" "suffix" "-protect-objects-warn" "entries" . "message" $message "action" "Warn, Audit" "prunable" true) }}
{{- end }}
