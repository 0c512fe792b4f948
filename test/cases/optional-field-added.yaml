# The usual upgrade: a new field with a default, a longer enum, and a description.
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
              engine: { type: string, enum: [postgres] }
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
              engine: { type: string, enum: [postgres, mysql], description: Which database to run. }
              replicas: { type: integer, default: 1 }
objects:
  - spec: { engine: postgres }
expect: { verdict: allow, rules: [] }
