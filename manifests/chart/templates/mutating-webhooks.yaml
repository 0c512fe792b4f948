apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "crd-keeper.webhookMetadata" . | nindent 2 }}
webhooks:
  # Also judges a move of the conversion webhook, whose repair must not depend on the server. One webhook does
  # both because the API server converts both CRDs for each one that has a match condition.
  - name: storage-record.crd-keeper.internal
    {{- include "crd-keeper.client" (dict "root" . "path" "/mutate/storage-record") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      # Mutation comes before validation, so the new CRD may have no versions.
      - name: storage-or-conversion-service-changed
        expression: |-
          (object.spec.?versions.orValue(null) != null
            && object.spec.versions.filter(v, v.storage).map(v, v.name)
              != oldObject.spec.versions.filter(v, v.storage).map(v, v.name))
          || (oldObject.metadata.?annotations[?'crd-keeper/storage-record'].hasValue()
            && object.metadata.?annotations[?'crd-keeper/storage-record']
              != oldObject.metadata.?annotations[?'crd-keeper/storage-record'])
          || (object.spec.?conversion.?strategy == oldObject.spec.?conversion.?strategy
            && object.spec.?conversion.?webhook.?clientConfig.?service
              != oldObject.spec.?conversion.?webhook.?clientConfig.?service
            {{- range .Values.webhook.matchConditions }}
            && (
              {{- .expression | nindent 14 }}
            )
            {{- end }})
  {{- if .Values.helm.keep }}
  - name: helm-keep.crd-keeper.internal
    {{- include "crd-keeper.client" (dict "root" . "path" "/mutate/helm-keep") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [CREATE, UPDATE]
        scope: Cluster
    # Unlike a condition, a selector spares the API server from converting every other CRD for CEL.
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: Helm
    matchConditions:
      - name: no-resource-policy
        expression: "!object.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()"
  {{- end }}
