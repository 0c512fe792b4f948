# It looks like an addition, but a declared object loses the fields that it does not declare.
before:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
after:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              backup:
                type: object
                properties:
                  schedule: { type: string }
objects:
  - spec: { backup: { schedule: daily, bucket: archive } }
expect: { verdict: deny, rules: [fields-pruned] }
