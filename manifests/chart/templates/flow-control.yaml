{{- if (.Values.flowControl).enabled -}}
{{- $name := include "crd-keeper.name" . -}}
{{- $cluster := dict "root" . "namespace" "" -}}
# A CRD update holds a seat at its client's priority level until the server has judged it. If the server's own reads
# were at that level too, a burst of updates would take all the seats and then wait for reads that cannot start.
{{- if .Values.flowControl.shares }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  {{- include "crd-keeper.metadata" $cluster | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .Values.flowControl.shares }}
    # Lent seats can take ten seconds to come back, which is a webhook's whole timeout.
    lendablePercent: 50
    limitResponse:
      type: Queue
      queuing:
        queues: 64
        handSize: 8
        queueLengthLimit: 50
---
{{- end }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "crd-keeper.metadata" $cluster | nindent 2 }}
spec:
  # Ahead of the built-in schemas for ServiceAccounts, of which the first is at 900.
  matchingPrecedence: 850
  priorityLevelConfiguration:
    name: {{ .Values.flowControl.shares | empty | ternary "workload-high" $name }}
  # A queue of its own, so that its reads take turns with those of others at that level.
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ $name }}
            namespace: {{ quote .Release.Namespace }}
      resourceRules:
        - verbs: ["*"]
          apiGroups: ["*"]
          resources: ["*"]
          clusterScope: true
          namespaces: ["*"]
      nonResourceRules:
        - verbs: ["*"]
          nonResourceURLs: ["*"]
{{- end }}
