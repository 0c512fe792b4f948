{{- $name := include "crd-keeper.name" . -}}
{{- $secret := include "crd-keeper.mountedSecret" . -}}
{{- $clientCa := .Values.clientAuth.caConfigMap -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crd-keeper.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* On the host's network a surge pod needs a node with the ports free, and there may be none. */}}
      maxSurge: {{ .Values.hostNetwork | default false | ternary 0 1 }}
      maxUnavailable: {{ .Values.hostNetwork | default false | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "crd-keeper.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "crd-keeper.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- /* The delay, then the longest that the API server waits for a review. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 30 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "crd-keeper.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: crd-keeper
          {{- include "crd-keeper.image" . | nindent 10 }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --name={{ $name }}
            - --port={{ .Values.port }}
            - --health-port={{ .Values.healthPort }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --log-level={{ .Values.logLevel }}
            {{- /* An upgrade with --reuse-values brings no default for a value that the old chart lacked. */}}
            {{- with (.Values.snapshots).maxAge }}
            - --snapshot-max-age={{ . }}
            {{- end }}
            {{- with (.Values.snapshots).maxSize }}
            - --snapshot-max-size={{ . }}
            {{- end }}
            {{- with .Values.tls.caLifetime }}
            - --ca-lifetime={{ . }}
            {{- end }}
            {{- with .Values.tls.certLifetime }}
            - --cert-lifetime={{ . }}
            {{- end }}
            {{- if $secret }}
            - --tls-cert-file=/etc/crd-keeper/tls/tls.crt
            - --tls-key-file=/etc/crd-keeper/tls/tls.key
            {{- end }}
            {{- if and .Values.tls.existingSecret .Values.tls.caKey }}
            - --tls-ca-file=/etc/crd-keeper/tls/{{ .Values.tls.caKey }}
            {{- end }}
            {{- if $clientCa }}
            - --client-ca-file=/etc/crd-keeper/client-ca/{{ .Values.clientAuth.caKey }}
            {{- end }}
            {{- range .Values.clientAuth.names }}
            - {{ printf "--client-name=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # Without these two, glibc keeps tens of MiB that were freed after large reviews.
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: MALLOC_MMAP_THRESHOLD_
              value: "131072"
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.port }}
            - name: health
              containerPort: {{ .Values.healthPort }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, so that a replica busy with a large review is not restarted.
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- if or $secret $clientCa }}
          volumeMounts:
            {{- if $secret }}
            - name: tls
              mountPath: /etc/crd-keeper/tls
              readOnly: true
            {{- end }}
            {{- if $clientCa }}
            - name: client-ca
              mountPath: /etc/crd-keeper/client-ca
              readOnly: true
            {{- end }}
      volumes:
        {{- with $secret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with $clientCa }}
        - name: client-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
      {{- end }}
