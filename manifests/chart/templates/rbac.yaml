{{- $name := include "crd-keeper.name" . -}}
{{- $cluster := dict "root" . "namespace" "" -}}
{{- $own := dict "root" . -}}
{{- /* Events about a cluster-scoped object live in the default namespace. */ -}}
{{- $events := dict "root" . "namespace" "default" "suffix" "-events" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crd-keeper.metadata" $own | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "crd-keeper.metadata" $cluster | nindent 2 }}
rules:
  # A long scan watches to catch up with what changed meanwhile.
  - apiGroups: {{ toJson .Values.rbac.apiGroups }}
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # To see whether a conversion webhook's Service exists.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
---
{{ include "crd-keeper.binding" (dict "kind" "ClusterRole" "role" $cluster) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "crd-keeper.metadata" $own | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-policy]
    verbs: [get, list, watch]
  {{- if not (include "crd-keeper.mountedSecret" .) }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls]
    verbs: [get, list, watch, update]
  {{- end }}
  # The index of the snapshots.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-snapshots]
    verbs: [get, update]
  # RBAC cannot limit create by name, nor delete by a name's beginning.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
---
{{ include "crd-keeper.binding" (dict "kind" "Role" "role" $own) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "crd-keeper.metadata" $events | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
{{ include "crd-keeper.binding" (dict "kind" "Role" "role" $events) }}
