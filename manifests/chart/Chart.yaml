apiVersion: v2
name: crd-keeper
description: Stops CustomResourceDefinition changes from destroying or stranding live objects
type: application
version: 0.3.0
appVersion: 0.3.0
# matchConditions are stable from 1.30. The suffix admits providers' versions such as 1.30.4-eks.
kubeVersion: ">=1.30.0-0"
keywords: [crd, admission-webhook, data-protection]
