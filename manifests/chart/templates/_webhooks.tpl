{{- define "crd-keeper.webhookMetadata" -}}
{{- $annotations := .Values.webhook.annotations | default dict | deepCopy }}
{{- if .Values.tls.certManager.enabled }}
{{- $_ := printf "%s/%s" .Release.Namespace (include "crd-keeper.name" .) | set $annotations "cert-manager.io/inject-ca-from" }}
{{- end }}
{{- include "crd-keeper.metadata" (dict "root" . "namespace" "" "annotations" $annotations) }}
{{- end }}

{{/* There is no caBundle and no path: the server writes them, and an upgrade must not undo that. */}}
{{- define "crd-keeper.client" -}}
admissionReviewVersions: [v1]
clientConfig:
  service:
    name: {{ include "crd-keeper.name" . }}
    namespace: {{ quote .Release.Namespace }}
    port: {{ .Values.service.port }}
{{- end }}

{{/*
True of the CRD updates that can do harm; all others pass while the server is down. In order: a change
to how objects are read, a storedVersions trim, a skipped cleanup, and a new approval.
Comparing large schemas is slow, so a new generation with the rest of the spec unchanged stands for that.
A CEL error would fail closed, so every field that can be absent or null is tested first.
*/}}
{{- define "crd-keeper.couldHarm" -}}
(object.metadata.generation != oldObject.metadata.generation
  && ((object.spec.names == oldObject.spec.names && object.spec.?conversion == oldObject.spec.?conversion)
    || object.spec.versions != oldObject.spec.versions))
|| object.spec.names.?listKind != oldObject.spec.names.?listKind
|| object.spec.?conversion.?strategy.orValue('None') != oldObject.spec.?conversion.?strategy.orValue('None')
|| object.spec.?preserveUnknownFields.orValue(false) != oldObject.spec.?preserveUnknownFields.orValue(false)
|| (oldObject.?status.?storedVersions.orValue(null) != null
  && oldObject.status.storedVersions.exists(v,
    object.?status.?storedVersions.orValue(null) == null || !(v in object.status.storedVersions)))
|| (request.userInfo.?username.orValue('') != 'system:apiserver'
  && has(oldObject.metadata.deletionTimestamp)
  && 'customresourcecleanup.apiextensions.k8s.io' in oldObject.metadata.?finalizers.orValue([])
  && !('customresourcecleanup.apiextensions.k8s.io' in object.metadata.?finalizers.orValue([])))
|| (object.metadata.?annotations[?'crd-keeper/approve'].hasValue()
  && object.metadata.?annotations[?'crd-keeper/approve'] != oldObject.metadata.?annotations[?'crd-keeper/approve'])
{{- end }}
