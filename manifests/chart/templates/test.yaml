{{- /*
Only `helm test` creates these. They share one name, because `helm test --logs` takes every test object for a pod.
They also leave out the selector's labels, or else the Service would send reviews to the test's pod.
*/ -}}
{{- $name := printf "%s-test" (include "crd-keeper.name" .) -}}
{{- $labels := merge (dict "app.kubernetes.io/name" "crd-keeper-test") (include "crd-keeper.labels" . | fromYaml) -}}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- $metadata := dict "name" $name "labels" $labels "annotations" $hook -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [selftests.crd-keeper.internal]
    verbs: [get, create, patch, delete]
  # To say why no replica is running.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "crd-keeper.name" . }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ quote .Release.Namespace }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge $labels (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- /* The pod comes after its rights, and stays afterwards so that its log can be read. */}}
    {{- $podHook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation" }}
    {{- merge $podHook (.Values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ $name }}
  restartPolicy: Never
  {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
    - name: test
      {{- include "crd-keeper.image" . | nindent 6 }}
      args: [self-test]
      {{- with .Values.extraEnv }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
