# Ratcheting keeps the object writable, but it could not be created again.
before:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              replicas: { type: integer }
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
            properties:
              replicas: { type: integer, maximum: 5 }
objects:
  - spec: { replicas: 3 }
  - spec: { replicas: 7 }
expect: { verdict: warn, rules: [objects-invalid] }
