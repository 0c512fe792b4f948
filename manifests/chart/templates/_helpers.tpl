{{/* The server derives the names of its Service, Secret, ConfigMap and webhook configurations from this. */}}
{{- define "crd-keeper.name" -}}
{{- $fromRelease := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $fromRelease | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "crd-keeper.selector" -}}
app.kubernetes.io/name: crd-keeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Helm adds its managed-by label itself, so install.yaml does not claim to be a release. */}}
{{- define "crd-keeper.labels" -}}
{{- $own := include "crd-keeper.selector" . | fromYaml -}}
{{- merge $own (dict "app.kubernetes.io/version" .Chart.AppVersion) (.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{/*
Takes `root`, and optionally a name `suffix`, further `labels` and `annotations`, `namespace` ("" for none), and
`prunable` for an object that protects nothing.
*/}}
{{- define "crd-keeper.metadata" -}}
name: {{ include "crd-keeper.name" .root }}{{ .suffix | default "" }}
{{- with hasKey . "namespace" | ternary .namespace .root.Release.Namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- merge (include "crd-keeper.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- $annotations := .annotations | default dict | deepCopy }}
{{- /* An upgrade with --reuse-values brings no default for a value that the old chart lacked. */}}
{{- if and (not .prunable) (ne (toString .root.Values.keepOnPrune) "false") }}
{{- $_ := include "crd-keeper.keptOnPrune" . | fromYaml | merge $annotations }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "crd-keeper.keptOnPrune" -}}
kustomize.toolkit.fluxcd.io/prune: disabled
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{- define "crd-keeper.image" -}}
{{- $image := .Values.image -}}
image: "{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* The Secret that is mounted for serving. Empty when the server manages its own certificates. */}}
{{- define "crd-keeper.mountedSecret" -}}
{{- if .Values.tls.certManager.enabled -}}
{{ include "crd-keeper.name" . }}-serving
{{- else -}}
{{ .Values.tls.existingSecret | default "" }}
{{- end -}}
{{- end }}

{{/*
A binding to a role of this `kind`. `role` holds the metadata arguments of both, unless `roleName` names another role.
It binds `subjects`, or else the server's ServiceAccount.
*/}}
{{- define "crd-keeper.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- include "crd-keeper.metadata" .role | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .roleName | default (print (include "crd-keeper.name" .role.root) (.role.suffix | default "")) }}
subjects:
  {{- with .subjects }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  - kind: ServiceAccount
    name: {{ include "crd-keeper.name" .role.root }}
    namespace: {{ quote .role.root.Release.Namespace }}
  {{- end }}
{{- end }}

{{/* Puts the ValidatingAdmissionPolicy with these metadata arguments in force, to deny unless `action` says otherwise. */}}
{{- define "crd-keeper.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "crd-keeper.metadata" . | nindent 2 }}
spec:
  policyName: {{ include "crd-keeper.name" .root }}{{ .suffix }}
  validationActions: [{{ .action | default "Deny" }}]
{{- end }}
