{{- $name := include "crd-keeper.name" . -}}
{{- $policy := dict "root" . "namespace" "" "suffix" "-limits" -}}
# Narrows the server's writes where RBAC cannot. It applies to the server's ServiceAccount and to nobody else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "crd-keeper.metadata" $policy | nindent 2 }}
spec:
  failurePolicy: Fail
  {{- /* Every default is written out. The API server treats this field as one value, so an omission would show as drift. */}}
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [clusterroles]
        resourceNames: [{{ $name }}-objects]
        operations: [UPDATE]
        scope: Cluster
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
        operations: [UPDATE]
        scope: Cluster
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
      # Only what RBAC grants, since a delete that a policy matches is refused in a namespace that no longer exists.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps, serviceaccounts]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
  matchConditions:
    - name: by-the-server
      expression: request.userInfo.?username.orValue('') == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: resource
      expression: request.resource.resource
    # The kinds have different fields, so type checking is turned off with dyn().
    - name: before
      expression: dyn(oldObject)
    - name: after
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
    - name: rules
      expression: >-
        variables.resource == 'clusterroles' && variables.after.?rules.orValue(null) != null
        ? variables.after.rules : dyn([])
    - name: isSnapshot
      expression: >-
        variables.after.metadata.name.startsWith('{{ $name }}-snapshot-')
        && variables.after.type == 'crd-keeper/snapshot'
  validations:
    # The group of a CRD has a dot. The core group, the wildcard, and groups such as apps and batch have none.
    # A name such as lifecycle.k8s.io is refused whether or not this version of Kubernetes serves it.
    - message: crd-keeper may not grant itself the core group, a built-in group or every group
      reason: Forbidden
      expression: |-
        variables.rules.all(rule, has(rule.apiGroups) && rule.apiGroups.all(group, !group.contains('*') &&
          {{- include "crd-keeper.isCustomGroup" "group" | nindent 10 }}))
    - message: crd-keeper may grant itself only list and watch, on resources that it names
      reason: Forbidden
      expression: >-
        variables.rules.all(rule, rule.verbs.all(verb, verb in ['list', 'watch'])
        && has(rule.resources) && rule.resources.all(resource, !resource.contains('*') && !resource.contains('/')))
    - message: crd-keeper may not aggregate other roles into its own
      reason: Forbidden
      expression: variables.resource != 'clusterroles' || !has(variables.after.aggregationRule)
    - message: crd-keeper may change nothing in its webhooks but caBundle and the path
      reason: Forbidden
      expression: |-
        !variables.resource.endsWith('webhookconfigurations') || (
          variables.after.?webhooks.orValue([]).map(w, w.name) == variables.before.?webhooks.orValue([]).map(w, w.name)
          && variables.after.?webhooks.orValue([]).all(new, variables.before.webhooks.exists(old,
            size(new) == size(old)
            && new.all(field, field == 'clientConfig' || (field in old && new[field] == old[field]))
            && ['name', 'namespace', 'port'].all(field,
              new.clientConfig.?service[?field] == old.clientConfig.?service[?field])
            && new.clientConfig.?url == old.clientConfig.?url)))
    # A label can aggregate a role into others, an annotation can have a CA injected, and an owner can get it deleted.
    - message: crd-keeper may not change the metadata of its role or of its webhook configurations
      reason: Forbidden
      expression: >-
        variables.resource in ['secrets', 'configmaps', 'leases', 'serviceaccounts']
        || ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
        variables.after.metadata[?field] == variables.before.metadata[?field])
    # The type matters: Kubernetes would fill a Secret of another type with the token of any ServiceAccount here.
    - message: crd-keeper may write no Secret but its TLS Secret and its snapshots
      reason: Forbidden
      expression: |-
        variables.resource != 'secrets' || variables.isSnapshot
        {{- if not (include "crd-keeper.mountedSecret" .) }}
        || (variables.after.metadata.name == '{{ $name }}-tls' && request.operation != 'DELETE'
          && variables.after.type in ['kubernetes.io/tls', 'Opaque'])
        {{- end }}
    # A delete that has to wait for a finalizer is answered with the whole object.
    - message: crd-keeper may delete a snapshot only in a way that does not read it back
      reason: Forbidden
      expression: >-
        request.operation != 'DELETE' || (!has(variables.before.metadata.finalizers)
        && request.options.?propagationPolicy.orValue('Background') == 'Background'
        && !request.options.?orphanDependents.orValue(false))
    - message: crd-keeper may write no ConfigMap but the index of its snapshots and its record of decisions
      reason: Forbidden
      expression: >-
        variables.resource != 'configmaps'
        || variables.after.metadata.name in ['{{ $name }}-snapshots', '{{ $name }}-decisions']
    - message: crd-keeper may write no Lease but the index of its snapshots
      reason: Forbidden
      expression: variables.resource != 'leases' || variables.after.metadata.name.startsWith('{{ $name }}-snapshot-')
    - message: crd-keeper may change nothing in a ServiceAccount but the annotations that are holds
      reason: Forbidden
      expression: |-
        variables.resource != 'serviceaccounts' || (
          ['secrets', 'imagePullSecrets', 'automountServiceAccountToken'].all(field,
            variables.after[?field] == variables.before[?field])
          && ['labels', 'ownerReferences', 'finalizers'].all(field,
            variables.after.metadata[?field] == variables.before.metadata[?field])
          && [variables.before, variables.after].all(account, account.metadata.?annotations.orValue({}).all(key,
            key.startsWith('lost.') || key.startsWith('deleting.') || key.endsWith('/callers')
            || variables.after.metadata.?annotations[?key] == variables.before.metadata.?annotations[?key])))
    # Helm finds its releases by this label, and would apply a forged one in a rollback.
    - message: crd-keeper may not write what Helm would take for a release
      reason: Forbidden
      expression: variables.after.metadata.?labels.?owner.orValue('') != 'helm'
---
{{ include "crd-keeper.policyBinding" $policy }}
