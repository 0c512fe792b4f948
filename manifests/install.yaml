# Generated from chart/ by `npm run manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: crd-keeper
  labels:
    pod-security.kubernetes.io/enforce: restricted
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
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  # A broken replica must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: crd-keeper
      app.kubernetes.io/instance: "crd-keeper"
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
    app.kubernetes.io/version: 0.1.0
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
    app.kubernetes.io/version: 0.1.0
data:
  policy.yaml: |
    apiVersion: crd-keeper/v1
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.1.0
rules:
  # A long scan watches to catch up with what changed meanwhile.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # To see whether a conversion webhook's Service exists.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [crd-keeper]
    verbs: [get, list, watch, patch]
---
# Source: crd-keeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.1.0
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
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [crd-keeper-policy]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [crd-keeper-tls]
    verbs: [get, list, watch, update]
  # The index of the snapshots.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [crd-keeper-snapshots]
    verbs: [get, update]
  # RBAC cannot limit create by name, nor delete by a name's beginning.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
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
    app.kubernetes.io/version: 0.1.0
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
    app.kubernetes.io/version: 0.1.0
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
    app.kubernetes.io/version: 0.1.0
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
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/instance: "crd-keeper"
  ports:
    - name: https
      port: 443
      targetPort: https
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
    app.kubernetes.io/version: 0.1.0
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
        app.kubernetes.io/version: 0.1.0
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
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: crd-keeper
          image: "crd-keeper:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --namespace=crd-keeper
            - --name=crd-keeper
            - --port=10250
            - --health-port=8080
            - --shutdown-delay=5s
            - --log-level=info
          ports:
            - name: https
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
              memory: 384Mi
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
# Source: crd-keeper/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.1.0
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
        path: /mutate/storage-record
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
              != oldObject.spec.?conversion.?webhook.?clientConfig.?service)
  - name: helm-keep.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
        path: /mutate/helm-keep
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
# Source: crd-keeper/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: crd-keeper
  labels:
    app.kubernetes.io/instance: crd-keeper
    app.kubernetes.io/name: crd-keeper
    app.kubernetes.io/version: 0.1.0
webhooks:
  - name: crds.crd-keeper.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: crd-keeper
        namespace: "crd-keeper"
        port: 443
        path: /validate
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
        path: /validate
    failurePolicy: Fail
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [DELETE]
        scope: Cluster
