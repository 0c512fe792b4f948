{{- $name := include "crd-keeper.name" . -}}
{{- $cluster := dict "root" . "namespace" "" -}}
{{- $grant := dict "root" . "namespace" "" "suffix" "-objects" -}}
{{- $own := dict "root" . -}}
{{- /* Events about a cluster-scoped object live in the default namespace. */ -}}
{{- $events := dict "root" . "namespace" "default" "suffix" "-events" -}}
{{- $groups := .Values.rbac.apiGroups -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crd-keeper.metadata" $own | nindent 2 }}
{{- if not $groups }}
---
# The server keeps the rules of this role at list and watch on the resource of each CRD. Since the field is absent
# here, an upgrade leaves it alone and a GitOps tool sees no drift.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "crd-keeper.metadata" $grant | nindent 2 }}
---
{{ include "crd-keeper.binding" (dict "kind" "ClusterRole" "role" $grant) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "crd-keeper.metadata" $cluster | nindent 2 }}
rules:
  {{- if $groups }}
  # A long scan watches to catch up with what changed meanwhile.
  - apiGroups: {{ toJson $groups }}
    resources: ["*"]
    verbs: [list, watch]
  # So that `helm test` can delete its CRD again.
  - apiGroups: [crd-keeper.internal]
    resources: [selftests]
    verbs: [list, watch]
  {{- else }}
  # The admission policy {{ $name }}-limits bounds what the server can put in this role.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}-objects]
    verbs: [patch, escalate]
  {{- end }}
  # The server follows the cluster's CRDs for as long as this role exists.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}-objects]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # To see whether a conversion webhook's Service exists.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # To write each webhook's secret path, and its caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  # To report when one of these admission policies is missing.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{ $name }}-limits, {{ $name }}-holds]
    verbs: [list, watch]
  {{- if or .Values.protectObjects .Values.protectObjectsWarn }}
  # To learn which objects a namespace must not take with it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [{{ $name }}-protect-objects, {{ $name }}-protect-objects-warn]
    verbs: [get]
  {{- end }}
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
  # The record of decisions, and the index of the snapshots that release 0.2.0 made.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-snapshots, {{ $name }}-decisions]
    verbs: [get, update]
  # RBAC cannot limit create by name, nor delete by a name's beginning. The admission policy does both.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  # The index of the snapshots.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $name }}-holds]
    verbs: [get, list, watch, patch]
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
