apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "crd-keeper.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: crds.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
        scope: Cluster
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions/status]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      - name: could-harm
        expression: |-
          {{- include "crd-keeper.couldHarm" . | nindent 10 }}
      {{- with .Values.webhook.matchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  # On its own, because a match condition makes the API server convert the whole CRD for CEL.
  - name: deletes.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [DELETE]
        scope: Cluster
    {{- with .Values.webhook.matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- if .Values.helm.preflight }}
  - name: helm-releases.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        owner: helm
      matchExpressions:
        - key: status
          operator: In
          values: [pending-install, pending-upgrade, pending-rollback]
  {{- end }}
  {{- if or .Values.protectObjects .Values.protectObjectsWarn }}
  # It fails open, so that namespaces can be deleted while the server is down. Protected objects then still stay.
  - name: namespaces.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
        scope: Cluster
    matchConditions:
      - name: not-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
  {{- end }}
