apiVersion: v1
kind: Service
metadata:
  {{- include "crd-keeper.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    {{- include "crd-keeper.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      {{- /* Only pods that give a port this name get calls. Those of 0.2.0, which know no secret path, do not. */}}
      targetPort: webhook
    - name: metrics
      port: {{ .Values.healthPort }}
      targetPort: health
