{{- /* Helm cannot create objects in the revision that creates their CRD. */}}
{{- if .Release.IsUpgrade }}
apiVersion: demo.example.com/v1
kind: Database
metadata:
  name: billing
spec:
  storage: 50Gi
---
apiVersion: demo.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  storage: 200Gi
---
apiVersion: demo.example.com/v1
kind: Database
metadata:
  name: users
spec:
  storage: 10Gi
{{- end }}
