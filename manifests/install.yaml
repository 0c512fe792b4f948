# Generated from chart/ by `npm run manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: crd-keeper
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
---
# Source: crd-keeper/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  maxUnavailable: 1
  # A broken replica must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: crd-keeper
      app.kubernetes.io/instance: "crd-keeper"
---
# Source: crd-keeper/templates/holds.yaml
# No pod runs as this account, and it has no rights. The server keeps the holds in its annotations.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crd-keeper-holds
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/component: holds
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
automountServiceAccountToken: false
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
---
# Source: crd-keeper/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: crd-keeper-policy
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
data:
  policy.yaml: |
    apiVersion: crd-keeper/v1
---
# Source: crd-keeper/templates/rbac.yaml
# The server keeps the rules of this role at list and watch on the resource of each CRD. Since the field is absent
# here, an upgrade leaves it alone and a GitOps tool sees no drift.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crd-keeper-objects
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
  # The admission policy crd-keeper-limits bounds what the server can put in this role.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [crd-keeper-objects]
    verbs: [patch, escalate]
  # The server follows the cluster's CRDs for as long as this role exists.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [crd-keeper-objects]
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
    resourceNames: [crd-keeper]
    verbs: [get, list, watch, patch]
  # To report when one of these admission policies is missing.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [crd-keeper-limits, crd-keeper-holds]
    verbs: [list, watch]
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crd-keeper-objects
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crd-keeper-objects
subjects:
  - kind: ServiceAccount
    name: crd-keeper
    namespace: "crd-keeper"
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crd-keeper
subjects:
  - kind: ServiceAccount
    name: crd-keeper
    namespace: "crd-keeper"
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [crd-keeper-policy]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [crd-keeper-tls]
    verbs: [get, list, watch, update]
  # The record of decisions, and the index of the snapshots that release 0.2.0 made.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [crd-keeper-snapshots, crd-keeper-decisions]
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
    resourceNames: [crd-keeper-holds]
    verbs: [get, list, watch, patch]
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crd-keeper-events
  namespace: "default"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-keeper
subjects:
  - kind: ServiceAccount
    name: crd-keeper
    namespace: "crd-keeper"
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: crd-keeper-events
  namespace: "default"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-keeper-events
subjects:
  - kind: ServiceAccount
    name: crd-keeper
    namespace: "crd-keeper"
---
# Source: crd-keeper/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  selector:
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/instance: "crd-keeper"
  ports:
    - name: https
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: health
---
# Source: crd-keeper/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crd-keeper
  namespace: "crd-keeper"
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: crd-keeper
      app.kubernetes.io/instance: "crd-keeper"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: crd-keeper
        app.kubernetes.io/name: crd-keeper
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: crd-keeper
      terminationGracePeriodSeconds: 35
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: crd-keeper
              app.kubernetes.io/instance: "crd-keeper"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: crd-keeper
              app.kubernetes.io/instance: "crd-keeper"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: crd-keeper
          image: "crd-keeper:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --namespace=crd-keeper
            - --name=crd-keeper
            - --port=10250
            - --health-port=8080
            - --shutdown-delay=5s
            - --log-level=info
            - --snapshot-max-age=7d
            - --snapshot-max-size=128Mi
          env:
            # Without these two, glibc keeps tens of MiB that were freed after large reviews.
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: MALLOC_MMAP_THRESHOLD_
              value: "131072"
          ports:
            - name: webhook
              containerPort: 10250
            - name: health
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, so that a replica busy with a large review is not restarted.
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
# Source: crd-keeper/templates/flow-control.yaml
# A CRD update holds a seat at its client's priority level until the server has judged it. If the server's own reads
# were at that level too, a burst of updates would take all the seats and then wait for reads that cannot start.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  # Ahead of the built-in schemas for ServiceAccounts, of which the first is at 900.
  matchingPrecedence: 850
  priorityLevelConfiguration:
    name: workload-high
  # A queue of its own, so that its reads take turns with those of others at that level.
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: crd-keeper
            namespace: "crd-keeper"
      resourceRules:
        - verbs: ["*"]
          apiGroups: ["*"]
          resources: ["*"]
          clusterScope: true
          namespaces: ["*"]
      nonResourceRules:
        - verbs: ["*"]
          nonResourceURLs: ["*"]
---
# Source: crd-keeper/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
webhooks:
  # Also judges a move of the conversion webhook, whose repair must not depend on the server. One webhook does
  # both because the API server converts both CRDs for each one that has a match condition.
  - name: storage-record.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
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
                != oldObject.spec.?conversion.?webhook.?clientConfig.?service))
  - name: helm-keep.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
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
---
# Source: crd-keeper/templates/holds.yaml
# Refuses the deletes that a hold names, and the garbage collector's removal of a held owner reference.
# The API server enforces it by itself, whether or not the server runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: crd-keeper-holds
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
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
        request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager']
        || (request.operation == 'DELETE'
        && params.metadata.?annotations[?(request.resource.resource + '.' + request.resource.group + '/callers')].hasValue())
  variables:
    - name: holds
      expression: params.metadata.?annotations.orValue({})
    - name: group
      expression: request.resource.group
    - name: isCustom
      expression: |-
        (variables.group.contains('.') && (!variables.group.matches('^[^.]+([.](apiserver|authorization|metrics))?[.]k8s[.]io$') || variables.group in [
          'aadpodidentity.k8s.io', 'about.k8s.io', 'app.k8s.io', 'autoscaling.k8s.io', 'awsprovider.k8s.io',
          'azureprovider.k8s.io', 'certmanager.k8s.io', 'cluster.k8s.io', 'clusterregistry.k8s.io', 'externaldns.k8s.io',
          'kops.k8s.io', 'migration.k8s.io', 'objectstorage.k8s.io', 'prow.k8s.io', 'servicecatalog.k8s.io',
          'sparkoperator.k8s.io']))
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
            (group.contains('.') && (!group.matches('^[^.]+([.](apiserver|authorization|metrics))?[.]k8s[.]io$') || group in [
              'aadpodidentity.k8s.io', 'about.k8s.io', 'app.k8s.io', 'autoscaling.k8s.io', 'awsprovider.k8s.io',
              'azureprovider.k8s.io', 'certmanager.k8s.io', 'cluster.k8s.io', 'clusterregistry.k8s.io', 'externaldns.k8s.io',
              'kops.k8s.io', 'migration.k8s.io', 'objectstorage.k8s.io', 'prow.k8s.io', 'servicecatalog.k8s.io',
              'sparkoperator.k8s.io']))))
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
        + ' objects too. To lift that now, run: kubectl annotate serviceaccount crd-keeper-holds -n crd-keeper ' + variables.crd + '/callers-'
    # While another owner lives, the collector removes the dead reference instead of the object, and undo needs that link.
    # It removes the last reference only for a delete with --cascade=orphan, which may go ahead.
    - expression: >-
        !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])
        || !(variables.isCustom || (variables.group == ''
        && request.resource.resource in ['persistentvolumeclaims', 'secrets', 'configmaps']))
        || (request.operation == 'UPDATE' && size(variables.remaining) == 0)
        || has(variables.metadata.deletionTimestamp) || size(variables.heldFor) == 0
      reason: Forbidden
      messageExpression: >-
        (request.operation == 'DELETE' ? 'crd-keeper holds this object, because its owner'
        : 'crd-keeper holds an owner reference of this object, because that owner')
        + ' was lost with a CRD. "crd-keeper undo" links it again.'
        + ' To let it go, run: kubectl annotate serviceaccount crd-keeper-holds -n crd-keeper deleting.' + variables.heldFor[0] + '- lost.' + variables.heldFor[0] + '-'
---
# Source: crd-keeper/templates/limits.yaml
# Narrows the server's writes where RBAC cannot. It applies to the server's ServiceAccount and to nobody else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: crd-keeper-limits
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "crd-keeper"
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [clusterroles]
        resourceNames: [crd-keeper-objects]
        operations: [UPDATE]
        scope: Cluster
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [crd-keeper]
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
      expression: request.userInfo.?username.orValue('') == 'system:serviceaccount:crd-keeper:crd-keeper'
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
        variables.after.metadata.name.startsWith('crd-keeper-snapshot-')
        && variables.after.type == 'crd-keeper/snapshot'
  validations:
    # The group of a CRD has a dot. The core group, the wildcard, and groups such as apps and batch have none.
    # A name such as lifecycle.k8s.io is refused whether or not this version of Kubernetes serves it.
    - message: crd-keeper may not grant itself the core group, a built-in group or every group
      reason: Forbidden
      expression: |-
        variables.rules.all(rule, has(rule.apiGroups) && rule.apiGroups.all(group, !group.contains('*') &&
          (group.contains('.') && (!group.matches('^[^.]+([.](apiserver|authorization|metrics))?[.]k8s[.]io$') || group in [
            'aadpodidentity.k8s.io', 'about.k8s.io', 'app.k8s.io', 'autoscaling.k8s.io', 'awsprovider.k8s.io',
            'azureprovider.k8s.io', 'certmanager.k8s.io', 'cluster.k8s.io', 'clusterregistry.k8s.io', 'externaldns.k8s.io',
            'kops.k8s.io', 'migration.k8s.io', 'objectstorage.k8s.io', 'prow.k8s.io', 'servicecatalog.k8s.io',
            'sparkoperator.k8s.io']))))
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
        || (variables.after.metadata.name == 'crd-keeper-tls' && request.operation != 'DELETE'
          && variables.after.type in ['kubernetes.io/tls', 'Opaque'])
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
        || variables.after.metadata.name in ['crd-keeper-snapshots', 'crd-keeper-decisions']
    - message: crd-keeper may write no Lease but the index of its snapshots
      reason: Forbidden
      expression: variables.resource != 'leases' || variables.after.metadata.name.startsWith('crd-keeper-snapshot-')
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
# Source: crd-keeper/templates/protect-namespace.yaml
# Without its namespace, the install would lose every snapshot, and its webhooks would refuse every CRD change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: crd-keeper-protect-namespace
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        resourceNames: ["crd-keeper"]
        operations: [DELETE]
        scope: "*"
  validations:
    - expression: has(oldObject.metadata.deletionTimestamp)
      reason: Forbidden
      message: >-
        this namespace holds crd-keeper and its snapshots, so it stays while the install stands.
        "helm uninstall" and "kubectl delete -f install.yaml" remove everything else.
        After that, deleting the namespace, also by running "kubectl delete -f" again, deletes the snapshots for good:
        look at "crd-keeper snapshots -n crd-keeper" first
---
# Source: crd-keeper/templates/holds.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: crd-keeper-holds
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: crd-keeper-holds
  validationActions: [Deny]
  paramRef:
    name: crd-keeper-holds
    namespace: "crd-keeper"
    parameterNotFoundAction: Allow
---
# Source: crd-keeper/templates/limits.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: crd-keeper-limits
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: crd-keeper-limits
  validationActions: [Deny]
---
# Source: crd-keeper/templates/protect-namespace.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: crd-keeper-protect-namespace
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: crd-keeper-protect-namespace
  validationActions: [Deny]
---
# Source: crd-keeper/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
webhooks:
  - name: crds.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
    failurePolicy: Fail
    timeoutSeconds: 10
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
  # On its own, because a match condition makes the API server convert the whole CRD for CEL.
  - name: deletes.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
    failurePolicy: Fail
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [DELETE]
        scope: Cluster
