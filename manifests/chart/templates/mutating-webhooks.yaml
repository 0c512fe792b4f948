apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "crd-keeper.webhookMetadata" . | nindent 2 }}
webhooks:
  # Also judges a move of the conversion webhook, whose repair must not depend on the server. One webhook does
  # both because the API server converts both CRDs for each one that has a match condition.
  - name: storage-record.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions, customresourcedefinitions/status]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      # Mutation comes before validation, so the new CRD may have no versions. The terms are, in order:
      # - a new storage version;
      # - a change to the storage record, which /status can make too;
      # - while several versions are stored, the first write after a change of the spec, at which the server notes
      #   that the storage version has stayed the same;
      # - the loss of the writers that `migrate` noted;
      # - a version that a Helm release begins to serve, or a change to the record of that;
      # - an update that uses up an approval, or a change to the list of used ones;
      # - another Service for the conversion webhook.
      - name: storage-or-conversion-service-changed
        expression: |-
          request.userInfo.?username.orValue('') != 'system:apiserver' && (
            (object.spec.?versions.orValue(null) != null
              && object.spec.versions.filter(v, v.storage).map(v, v.name)
                != oldObject.spec.versions.filter(v, v.storage).map(v, v.name))
            || object.metadata.?annotations[?'crd-keeper/storage-record']
              != oldObject.metadata.?annotations[?'crd-keeper/storage-record']
            || (oldObject.metadata.?annotations[?'crd-keeper/storage-record'].hasValue()
              && oldObject.?status.?storedVersions.orValue(null) != null
              && size(oldObject.status.storedVersions) > 1
              && !oldObject.metadata.annotations['crd-keeper/storage-record'].contains(
                '"generation":' + string(oldObject.metadata.generation) + ',"settled":'))
            || (oldObject.metadata.?annotations[?'crd-keeper/migrated-writers'].hasValue()
              && !object.metadata.?annotations[?'crd-keeper/migrated-writers'].hasValue())
            || (object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'Helm'
              && object.spec.?versions.orValue(null) != null
              && object.spec.versions.exists(v,
                v.served && !oldObject.spec.versions.exists(old, old.served && old.name == v.name)))
            || object.metadata.?annotations[?'crd-keeper/served-since']
              != oldObject.metadata.?annotations[?'crd-keeper/served-since']
            || ([object, oldObject].exists(crd,
                crd.metadata.?annotations[?'crd-keeper/approve'].orValue('').startsWith('update.'))
              && (object.spec != oldObject.spec
                || object.?status.?storedVersions != oldObject.?status.?storedVersions
                || object.metadata.?finalizers != oldObject.metadata.?finalizers))
            || object.metadata.?annotations[?'crd-keeper/used-approvals']
              != oldObject.metadata.?annotations[?'crd-keeper/used-approvals']
            || (object.spec.?conversion.?strategy == oldObject.spec.?conversion.?strategy
              && object.spec.?conversion.?webhook.?clientConfig.?service
                != oldObject.spec.?conversion.?webhook.?clientConfig.?service
              {{- range .Values.webhook.matchConditions }}
              && (
                {{- .expression | nindent 16 }}
              )
              {{- end }}))
  {{- if .Values.helm.keep }}
  - name: helm-keep.crd-keeper.internal
    {{- include "crd-keeper.client" . | nindent 4 }}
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
