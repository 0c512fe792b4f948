{{- $name := include "crd-keeper.name" . -}}
{{- $policy := dict "root" . "namespace" "" "suffix" "-holds" -}}
{{- $account := dict "root" . "suffix" "-holds" "labels" (dict "app.kubernetes.io/component" "holds") -}}
{{- $annotate := printf "kubectl annotate serviceaccount %s-holds -n %s" $name .Release.Namespace -}}
{{- $collectors := "['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager']" -}}
# No pod runs as this account, and it has no rights. The server keeps the holds in its annotations.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crd-keeper.metadata" $account | nindent 2 }}
automountServiceAccountToken: false
---
# Refuses the deletes that a hold names, and the garbage collector's removal of a held owner reference.
# The API server enforces it by itself, whether or not the server runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "crd-keeper.metadata" $policy | nindent 2 }}
spec:
  # A damaged hold must block nothing.
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: ServiceAccount
  matchConstraints:
    matchPolicy: Exact
    objectSelector: {}
    # Every namespace has this label. With no selector, the API server would refuse deletes in one that no longer exists.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: Exists
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [DELETE, UPDATE]
        scope: "*"
    # This spares the busiest kinds the cost of the policy. Its expressions leave out every other built-in kind.
    excludeResourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods, events, services, endpoints, serviceaccounts, namespaces, nodes, persistentvolumes]
        operations: [DELETE, UPDATE]
        scope: "*"
      - apiGroups: [apps, batch, apiextensions.k8s.io, coordination.k8s.io, discovery.k8s.io, events.k8s.io]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [DELETE, UPDATE]
        scope: "*"
  matchConditions:
    - name: may-be-held
      expression: >-
        request.userInfo.username in {{ $collectors }}
        || (request.operation == 'DELETE'
        && params.metadata.?annotations[?(request.resource.resource + '.' + request.resource.group + '/callers')].hasValue())
  variables:
    - name: holds
      expression: params.metadata.?annotations.orValue({})
    - name: group
      expression: request.resource.group
    - name: isCustom
      expression: |-
        {{- include "crd-keeper.isCustomGroup" "variables.group" | nindent 8 }}
    - name: crd
      expression: request.resource.resource + '.' + variables.group
    - name: metadata
      expression: dyn(oldObject).metadata
    # The uids of the owners that the object still names after this request.
    - name: remaining
      expression: >-
        request.operation == 'DELETE' ? []
        : dyn(object).metadata.?ownerReferences.orValue([]).map(owner, string(owner.uid))
    # The kinds, as GROUP/Kind, of the held owners that this request would take the object from.
    - name: heldFor
      expression: |-
        variables.metadata.?ownerReferences.orValue([])
          .map(owner, {'kind': owner.apiVersion.split('/')[0] + '/' + string(owner.kind), 'uid': string(owner.uid)})
          .filter(owner, !(owner.uid in variables.remaining))
          .filter(owner,
            variables.holds[?('deleting.' + owner.kind)].orValue('').contains('"dependents":"keep"')
            || [variables.holds[?('lost.' + owner.kind)].orValue('')].exists(lost,
              '"createdBy":"' + variables.metadata.creationTimestamp <= lost.find('"createdBy":"[^"]*')
              && (!lost.contains('"owners":') || lost.contains(owner.uid))))
          .map(owner, owner.kind)
          .filter(kind, [kind.split('/')[0]].all(group,
            {{- include "crd-keeper.isCustomGroup" "group" | nindent 12 }}))
  validations:
    # An object that is already terminating cannot be saved, and refusing would only hold up its cleanup.
    # Each line of the annotation is a time, a space and a user.
    - expression: >-
        request.operation != 'DELETE' || !variables.isCustom || has(variables.metadata.deletionTimestamp)
        || !variables.holds[?(variables.crd + '/callers')].orValue('').split('\n')
        .exists(line, line.substring(line.indexOf(' ') + 1) == request.userInfo.username)
      reason: Forbidden
      messageExpression: >-
        'crd-keeper denied your delete of the CRD ' + variables.crd + ', so for a minute it keeps you from deleting its'
        + ' objects too. To lift that now, run: {{ $annotate }} ' + variables.crd + '/callers-'
    # While another owner lives, the collector removes the dead reference instead of the object, and undo needs that link.
    # It removes the last reference only for a delete with --cascade=orphan, which may go ahead.
    - expression: >-
        !(request.userInfo.username in {{ $collectors }})
        || !(variables.isCustom || (variables.group == ''
        && request.resource.resource in ['persistentvolumeclaims', 'secrets', 'configmaps']))
        || (request.operation == 'UPDATE' && size(variables.remaining) == 0)
        || has(variables.metadata.deletionTimestamp) || size(variables.heldFor) == 0
      reason: Forbidden
      messageExpression: >-
        (request.operation == 'DELETE' ? 'crd-keeper holds this object, because its owner'
        : 'crd-keeper holds an owner reference of this object, because that owner')
        + ' was lost with a CRD. "crd-keeper undo" links it again.'
        + ' To let it go, run: {{ $annotate }} deleting.' + variables.heldFor[0] + '- lost.' + variables.heldFor[0] + '-'
---
{{ include "crd-keeper.policyBinding" $policy }}
  paramRef:
    name: {{ $name }}-holds
    namespace: {{ quote .Release.Namespace }}
    parameterNotFoundAction: Allow
