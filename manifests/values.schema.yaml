# The source of chart/values.schema.json. `npm run manifests` adds the policy's own schema to it.
$schema: http://json-schema.org/draft-07/schema#
title: crd-keeper chart values
type: object
additionalProperties: false
definitions:
  port: { type: integer, minimum: 1, maximum: 65535 }
  unprivilegedPort: { type: integer, minimum: 1024, maximum: 65535 }
  text: { type: string, minLength: 1 }
  texts: { type: array, items: { $ref: "#/definitions/text" } }
  textMap: { type: object, additionalProperties: { type: string } }
  objects: { type: array, items: { type: object } }
  optionalDuration: { type: string, pattern: '^([0-9]+(\.[0-9]+)?[smhd])*$' }
  crdPatterns:
    type: array
    # PLURAL.GROUP, or text with a *. A kind or a short name would be accepted by the API server and protect nothing.
    items:
      type: string
      pattern: '^([a-z]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?){2,}|[a-z0-9.*-]*\*[a-z0-9.-]*)$'
properties:
  image:
    type: object
    additionalProperties: false
    required: [repository]
    properties:
      repository: { $ref: "#/definitions/text" }
      tag: { type: string }
      digest: { type: string, pattern: "^(sha256:[0-9a-f]{64})?$" }
      pullPolicy: { enum: [Always, IfNotPresent, Never] }
  imagePullSecrets: { $ref: "#/definitions/objects" }
  webhook:
    type: object
    additionalProperties: false
    required: [failurePolicy, timeoutSeconds]
    properties:
      failurePolicy: { enum: [Fail, Ignore] }
      timeoutSeconds: { type: integer, minimum: 1, maximum: 30 }
      annotations: { $ref: "#/definitions/textMap" }
      matchConditions:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [name, expression]
          properties:
            name: { $ref: "#/definitions/text" }
            expression: { $ref: "#/definitions/text" }
  helm:
    type: object
    additionalProperties: false
    properties:
      keep: { type: boolean }
      preflight: { type: boolean }
  rbac:
    type: object
    additionalProperties: false
    required: [apiGroups]
    properties:
      apiGroups:
        type: array
        # RBAC has no partial wildcards: "*.example.com" would be accepted and match nothing.
        items: { type: string, pattern: '^(\*|[a-z0-9][a-z0-9.-]*)$' }
  flowControl:
    type: object
    additionalProperties: false
    required: [enabled]
    properties:
      enabled: { type: boolean }
      shares: { type: [integer, "null"], minimum: 1, maximum: 1000 }
  keepOnPrune: { type: boolean }
  ci:
    type: object
    additionalProperties: false
    properties:
      enabled: { type: boolean }
      subjects:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [kind, name]
          properties:
            kind: { enum: [ServiceAccount, User, Group] }
            name: { $ref: "#/definitions/text" }
            namespace: { $ref: "#/definitions/text" }
            apiGroup: { type: string }
          if: { properties: { kind: { const: ServiceAccount } } }
          then: { required: [namespace] }
  protectObjects: { $ref: "#/definitions/crdPatterns" }
  protectObjectsWarn: { $ref: "#/definitions/crdPatterns" }
  snapshots:
    type: object
    additionalProperties: false
    properties:
      maxAge: { type: string, pattern: '^([0-9]+(\.[0-9]+)?[smhd])+$' }
      maxSize: { type: string, pattern: '^[0-9]+(\.[0-9]+)?(k|M|G|[KMG]i)?$' }
  tls:
    type: object
    additionalProperties: false
    properties:
      caLifetime: { $ref: "#/definitions/optionalDuration" }
      certLifetime: { $ref: "#/definitions/optionalDuration" }
      existingSecret: { type: string }
      caKey: { type: string }
      certManager:
        type: object
        additionalProperties: false
        properties:
          enabled: { type: boolean }
          issuerRef:
            type: object
            additionalProperties: false
            dependencies: { kind: [name], group: [name] }
            properties:
              name: { $ref: "#/definitions/text" }
              kind: { $ref: "#/definitions/text" }
              group: { $ref: "#/definitions/text" }
  clientAuth:
    type: object
    additionalProperties: false
    required: [caKey]
    properties:
      caConfigMap: { type: string }
      caKey: { $ref: "#/definitions/text" }
      names: { $ref: "#/definitions/texts" }
  port: { $ref: "#/definitions/unprivilegedPort" }
  healthPort: { $ref: "#/definitions/unprivilegedPort" }
  hostNetwork: { type: boolean }
  service:
    type: object
    additionalProperties: false
    required: [port]
    properties:
      port: { $ref: "#/definitions/port" }
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: { type: boolean }
      webhookFrom: { $ref: "#/definitions/objects" }
      metricsFrom: { $ref: "#/definitions/objects" }
  monitoring:
    type: object
    additionalProperties: false
    properties:
      serviceMonitor:
        type: object
        additionalProperties: false
        required: [interval]
        properties:
          enabled: { type: boolean }
          interval: { type: string, pattern: "^([0-9]+[smh])+$" }
          labels: { $ref: "#/definitions/textMap" }
      alerts: &labelledSwitch
        type: object
        additionalProperties: false
        properties:
          enabled: { type: boolean }
          labels: { $ref: "#/definitions/textMap" }
      dashboard: *labelledSwitch
  replicas: { type: integer, minimum: 1 }
  resources: { type: object }
  podDisruptionBudget:
    type: object
    additionalProperties: false
    required: [maxUnavailable]
    properties:
      enabled: { type: boolean }
      maxUnavailable: { type: [integer, string], minimum: 0, pattern: "^[0-9]+%$" }
  priorityClassName: { type: string }
  nodeSelector: { $ref: "#/definitions/textMap" }
  tolerations: { $ref: "#/definitions/objects" }
  affinity: { type: object }
  topologySpreadConstraints: { $ref: "#/definitions/objects" }
  podSecurityContext: { type: object }
  securityContext: { type: object }
  logLevel: { enum: [debug, info, warn, error] }
  shutdownDelaySeconds: { type: integer, minimum: 0, maximum: 3600 }
  extraArgs: { $ref: "#/definitions/texts" }
  extraEnv: { $ref: "#/definitions/objects" }
  fullnameOverride: { type: string, maxLength: 63, pattern: "^([a-z]([a-z0-9-]*[a-z0-9])?)?$" }
  commonLabels: { $ref: "#/definitions/textMap" }
  podLabels: { $ref: "#/definitions/textMap" }
  podAnnotations: { $ref: "#/definitions/textMap" }
  # A parent chart passes these two to its dependencies.
  global: { type: object }
  enabled: { type: boolean }
required: [policy, port, healthPort, replicas, logLevel, shutdownDelaySeconds]
