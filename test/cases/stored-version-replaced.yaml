# The API server itself refuses to lose a version that objects are stored at.
before:
  - { name: v1beta1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
after:
  - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
objects:
  - {}
expect: { verdict: refused, rules: [] }
