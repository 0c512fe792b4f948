{{- /* Combinations of values that would install and then not work. */ -}}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
{{- fail "hostNetwork needs another port, because the kubelet listens on 10250: set port, for example to 10261" }}
{{- end }}
{{- if has (int .Values.healthPort) (list (int .Values.port) (int .Values.service.port)) }}
{{- fail "healthPort must differ from port and from service.port" }}
{{- end }}
{{- if and .Values.tls.existingSecret .Values.tls.certManager.enabled }}
{{- fail "set tls.existingSecret or tls.certManager.enabled, not both" }}
{{- end }}
{{- if and (include "crd-keeper.mountedSecret" .) (or .Values.tls.caLifetime .Values.tls.certLifetime) }}
{{- fail "tls.caLifetime and tls.certLifetime apply only to certificates that the server makes itself" }}
{{- end }}
{{- if and .Values.clientAuth.names (not .Values.clientAuth.caConfigMap) }}
{{- fail "clientAuth.names needs clientAuth.caConfigMap" }}
{{- end }}
{{- if and .Values.monitoring.alerts.enabled (not .Values.monitoring.serviceMonitor.enabled) }}
{{- fail "monitoring.alerts needs monitoring.serviceMonitor.enabled, whose job and namespace labels the rules select" }}
{{- end }}
{{- if and (.Values.ci).enabled (has "*" .Values.rbac.apiGroups) }}
{{- fail "ci.enabled with \"*\" in rbac.apiGroups would let CI read every Secret: name the groups, or leave the list empty" }}
{{- end }}
{{- if and (.Values.ci).subjects (not .Values.ci.enabled) }}
{{- fail "ci.subjects needs ci.enabled" }}
{{- end }}
{{- /* The server would reject these policies, and a new replica would then use the default. */ -}}
{{- range $i, $waiver := .Values.policy.waivers }}
{{- $day := trunc 10 $waiver.until }}
{{- if ne $day (toDate "2006-01-02" $day | date "2006-01-02") }}
{{- fail (printf "policy.waivers[%d].until: there is no day %s" $i $day) }}
{{- end }}
{{- if contains "Replace this with why the change is safe, and where it was reviewed" $waiver.reason }}
{{- fail (printf "policy.waivers[%d].reason is still the placeholder, so the waiver would lift nothing: say why the change is safe" $i) }}
{{- end }}
{{- end }}
{{- range $i, $exception := .Values.policy.exceptions }}
{{- if and (or .users .groups) (kindIs "map" .approvals) (or .approvals.users .approvals.groups .approvals.maxAge) }}
{{- fail (printf "policy.exceptions[%d] is for some users or groups, so its approvals can only be none: name approvers in an exception that has only crds" $i) }}
{{- end }}
{{- end }}
