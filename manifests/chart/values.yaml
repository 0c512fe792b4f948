# Helm merges a map with its default, so set a key to null to remove it. An unknown key or a bad value fails the install.

# No image is published: build the Dockerfile, push it and name it here.
image:
  # The default suits only an image that is loaded onto the nodes.
  repository: crd-keeper
  # Empty: the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
# As in a pod.
imagePullSecrets: []

# The policy, whose keys are in docs/policy.md. A change applies without a restart.
policy:
  apiVersion: crd-keeper/v1

# For the two webhooks that judge CRD deletes and updates.
webhook:
  # With Ignore, deletes and harmful updates are admitted while the server is down.
  failurePolicy: Fail
  # Up to 30. A check that needs longer goes on in the background, and its denial says to try again.
  timeoutSeconds: 10
  # CEL conditions that must all hold for a CRD change to be checked, a move of its conversion webhook included.
  # A condition exempts a CRD even while the server is down, which an exception in the policy cannot. Name the CRD
  # through oldObject: a delete has no object, and a collection delete has no request.name. For example:
  #   - name: not-the-network-plugin
  #     expression: oldObject.spec.group != 'cilium.io'
  matchConditions: []
  # On both webhook configurations.
  annotations: {}

helm:
  # Add helm.sh/resource-policy: keep to Helm's CRDs, so that an upgrade or rollback that drops one leaves it in place.
  # This is done in warn mode too. It skips a CRD whose delete the policy's rules or exceptions let through.
  # Helm then sends no delete of the CRD, so objects that the same upgrade drops get no hold and no snapshot. With false
  # the delete is denied and they stay, but Helm 4's upgrade fails.
  keep: true
  # Check a release's CRDs before Helm changes anything. The server then sees release values.
  preflight: false

rbac:
  # Empty: the server follows the cluster's CRDs, and may read only their objects. That needs the verb `escalate`.
  # Otherwise the groups whose objects it may list and watch, by their whole names. "*" includes Secrets.
  apiGroups: []

# A FlowSchema that keeps the server's reads apart from ordinary clients, so that a burst of CRD updates cannot crowd
# them out of the API server.
flowControl:
  # If you turn this off, put the server at a level that no client who updates CRDs is in.
  enabled: true
  # Unset: use the built-in priority level workload-high, beside the controllers in kube-system. A number, such as 20,
  # makes a level of the server's own with that many shares. The built-in levels have 245 between them. Set or raise it
  # if apiserver_flowcontrol_current_inqueue_requests stays above zero for the server. GKE refuses a FlowSchema that
  # comes before its level, as it does with Helm, so leave this unset there.
  shares: null

# Opt the install out of pruning by Flux and Argo CD, so that it outlives an accident in Git. An object that a change
# of these values drops from the chart must then be deleted by hand.
keepOnPrune: true

# The ClusterRole crd-keeper-ci, for `crd-keeper check` in CI. It can read CRDs, Services, validating webhook
# configurations, the policy, and the record of decisions, which names users. It allows no write, so no dry run either,
# and no Secret.
ci:
  # This cannot be combined with "*" in rbac.apiGroups.
  enabled: false
  # The ServiceAccounts, users and groups that get it, such as [{kind: Group, name: pull-requests}]. They can also list
  # the same custom resources as the server. By default that comes from a second binding, to crd-keeper-objects, so bind
  # both roles if you make the bindings yourself.
  subjects: []

# CRDs whose objects cannot be deleted, nor their namespaces, without the annotation crd-keeper/allow-delete: "true".
# Each is PLURAL.GROUP, or a pattern such as "*.strimzi.io", in which * stands for any text.
protectObjects: []
# The same, but a delete only gets a warning, and a note in the API server's audit log. Try new entries here first.
protectObjectsWarn: []

# The copies that the server saves before a loss. They are kept in etcd, whose default quota is 2 GiB.
snapshots:
  # How long a snapshot is kept, and the hold on what its lost objects owned.
  maxAge: 7d
  # The space that all snapshots together may take, compressed.
  maxSize: 128Mi

# By default the server makes and renews its own certificates.
tls:
  # Of the server's own CA, such as 1000d. Empty: ten years. A changed lifetime applies from the next renewal.
  caLifetime: ""
  # Of the server's own serving certificate. Empty: one year.
  certLifetime: ""
  # Serve tls.crt and tls.key from this Secret. The certificate must name NAME.NAMESPACE.svc, and you renew it.
  existingSecret: ""
  # The key of that Secret whose CA the server publishes as caBundle. Empty: you publish it.
  caKey: ca.crt
  certManager:
    # Have cert-manager issue the certificate and inject caBundle.
    enabled: false
    # Your issuer's name, kind and group. It must fill in ca.crt. Empty: the chart adds a CA issuer.
    issuerRef: {}

# Answer only callers with a client certificate. The API server presents one only if its
# --admission-control-config-file gives it one, and without that every call fails. See docs/design/tls.md.
clientAuth:
  # The ConfigMap that holds the callers' CA. Empty: no certificate is asked for.
  caConfigMap: ""
  # The key of that ConfigMap.
  caKey: ca.crt
  # The common names to accept. Empty: any.
  names: []

# The pod's HTTPS port. Private GKE lets the API server reach a pod only on this one and on 443. On EKS Fargate the
# kubelet has it, so set another there, such as 9443.
port: 10250
# Plain HTTP for probes and metrics, on the pod and the Service.
healthPort: 8080
# For an API server that cannot reach pods. It needs a port other than the kubelet's 10250, a node for each replica, and
# a namespace at the privileged Pod Security level. A rollout then stops a replica first, so with only one replica,
# calls fail during each upgrade.
hostNetwork: false
service:
  # The Service's HTTPS port.
  port: 443
networkPolicy:
  # Limit ingress. This has no effect with hostNetwork.
  enabled: false
  # The peers that the API server calls from, such as [{ipBlock: {cidr: 192.0.2.0/28}}]. The policy needs them.
  webhookFrom: []
  # The peers that may reach healthPort. Empty: any.
  metricsFrom: []

monitoring:
  # A ServiceMonitor for the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    # Labels that your Prometheus selects it by.
    labels: {}
  # A PrometheusRule with the alerts. It needs the ServiceMonitor.
  alerts:
    enabled: false
    # Labels that your Prometheus selects it by.
    labels: {}
  # A ConfigMap that holds dashboard.json, for Grafana's sidecar.
  dashboard:
    enabled: false
    # Labels that the sidecar selects it by.
    labels:
      grafana_dashboard: "1"

# Every replica answers, and there is no leader. With two, a rollout, a drain or a deleted pod fails no call.
replicas: 2
# There is no CPU limit, because one would slow scans towards the timeout.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    # Real upgrades take under 256 MiB. The rest is for contrived CRDs, and snapshots of very large objects.
    memory: 512Mi
# Keeps a replica up during node drains.
podDisruptionBudget:
  enabled: true
  # A number or a percentage.
  maxUnavailable: 1
# As in a pod.
priorityClassName: ""
# As in a pod.
nodeSelector:
  kubernetes.io/os: linux
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# Empty: spread over nodes and zones where possible.
topologySpreadConstraints: []
# The user is left to the image, or to the platform: OpenShift refuses a fixed one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# Of the container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# debug, info, warn or error.
logLevel: info
# How long a replica keeps answering after SIGTERM, while it leaves the Service.
shutdownDelaySeconds: 5
# Appended to `crd-keeper serve`.
extraArgs: []
# The container's env.
extraEnv: []
# The name of the install's objects. Empty: the release's name, with -crd-keeper added unless it has that.
fullnameOverride: ""
# On every object.
commonLabels: {}
# On the pods.
podLabels: {}
# On the pods.
podAnnotations: {}
