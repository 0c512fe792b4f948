{{- if (.Values.ci).enabled -}}
{{- $name := include "crd-keeper.name" . -}}
{{- $role := dict "root" . "namespace" "" "suffix" "-ci" -}}
# What `crd-keeper check` reads. It allows no write and no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "crd-keeper.metadata" $role | nindent 2 }}
rules:
  {{- with .Values.rbac.apiGroups }}
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # To find the install, and read its policy and its record of decisions.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-policy, {{ $name }}-decisions]
    verbs: [get]
{{- with .Values.ci.subjects }}
{{- $subjects := list }}
{{- range . }}
{{- /* The API server would fill in this group, and that would show as drift. */}}
{{- $group := eq .kind "ServiceAccount" | ternary dict (dict "apiGroup" "rbac.authorization.k8s.io") }}
{{- $subjects = merge $group . | append $subjects }}
{{- end }}
---
{{ include "crd-keeper.binding" (dict "kind" "ClusterRole" "role" $role "subjects" $subjects) }}
{{- if not $.Values.rbac.apiGroups }}
---
{{- $metadata := dict "root" $ "namespace" "" "suffix" "-ci-objects" }}
{{ include "crd-keeper.binding" (dict "kind" "ClusterRole" "role" $metadata "roleName" (printf "%s-objects" $name) "subjects" $subjects) }}
{{- end }}
{{- end }}
{{- end }}
