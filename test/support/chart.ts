import { objectsIn, renderInstall } from '../../scripts/manifests/render.ts';

/** Between them, these give every chart value a setting other than its default. */
export const OPTIONS = {
  scheduling: {
    image: { repository: 'example.com/crd-keeper', tag: '1', digest: `sha256:${'a'.repeat(64)}`, pullPolicy: 'Always' },
    imagePullSecrets: [{ name: 'pull' }],
    replicas: 3,
    resources: { limits: { memory: '1Gi' } },
    podDisruptionBudget: { maxUnavailable: '50%' },
    priorityClassName: 'system-cluster-critical',
    nodeSelector: { pool: 'system' },
    tolerations: [{ operator: 'Exists' }],
    affinity: {
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'kubernetes.io/hostname' }] },
    },
    topologySpreadConstraints: [{ topologyKey: 'rack', maxSkew: 2, whenUnsatisfiable: 'DoNotSchedule' }],
    podSecurityContext: { runAsUser: 1000, runAsGroup: 1000 },
    keepOnPrune: false,
    securityContext: { privileged: false },
    fullnameOverride: 'guard',
    commonLabels: { team: '42' },
    podLabels: { tier: 'true' },
    podAnnotations: { note: 'a: b' },
  },
  server: {
    policy: { mode: 'warn', exceptions: [{ crds: ['*.example.com'], rules: { 'objects-deleted': 'ignore' } }] },
    webhook: {
      failurePolicy: 'Ignore',
      timeoutSeconds: 30,
      annotations: { 'admissions.enforcer/disabled': 'true' },
      matchConditions: [{ name: 'not-ci', expression: "request.userInfo.username != 'ci'" }],
    },
    helm: { keep: false, preflight: true },
    rbac: { apiGroups: ['example.com'] },
    flowControl: { shares: 40 },
    snapshots: { maxAge: '36h', maxSize: '1Gi' },
    tls: { caLifetime: '1000d', certLifetime: '720h' },
    logLevel: 'debug',
    shutdownDelaySeconds: 0,
    extraArgs: ['--host=127.0.0.1'],
    extraEnv: [{ name: 'TZ', value: 'UTC' }],
  },
  access: {
    rbac: { apiGroups: [] },
    flowControl: { enabled: false },
    ci: {
      enabled: true,
      subjects: [
        { kind: 'ServiceAccount', name: 'ci', namespace: 'default' },
        { kind: 'Group', name: 'reviewers' },
      ],
    },
    protectObjects: ['clusters.postgresql.cnpg.io', '*.strimzi.io'],
    protectObjectsWarn: ['providers.pkg.crossplane.io'],
  },
  network: {
    hostNetwork: true,
    port: 10261,
    healthPort: 10262,
    service: { port: 8443 },
    podDisruptionBudget: { enabled: false },
    networkPolicy: {
      enabled: true,
      webhookFrom: [{ ipBlock: { cidr: '192.0.2.0/28' } }],
      metricsFrom: [{ namespaceSelector: { matchLabels: { team: 'monitoring' } } }],
    },
  },
  mounted: {
    tls: { existingSecret: 'serving', caKey: 'root.pem' },
    clientAuth: { caConfigMap: 'callers', caKey: 'callers.pem', names: ['kube-apiserver'] },
  },
  certManager: { tls: { certManager: { enabled: true } } },
  ownIssuer: { tls: { certManager: { enabled: true, issuerRef: { kind: 'ClusterIssuer', name: 'internal' } } } },
  monitoring: {
    monitoring: {
      serviceMonitor: { enabled: true, interval: '1m', labels: { release: 'prometheus' } },
      alerts: { enabled: true, labels: { release: 'prometheus' } },
      dashboard: { enabled: true, labels: { folder: 'platform' } },
    },
  },
};

export const render = async (values, helm) => objectsIn(await renderInstall(values, helm));

export const ofKind = (objects, kind) => objects.find((object) => object.kind === kind);
