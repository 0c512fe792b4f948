{{/*
The series of this counter that rose in the last 15 minutes. The second half catches a replica that counted something
before it was first scraped, which increase() does not see. It looks back a day, so that a gap in scraping is not
taken for a new replica.
*/}}
{{- define "crd-keeper.rose" -}}
(increase({{ . }}[15m]) > 0 or ({{ . }} > 0 unless last_over_time({{ . }}[1d] offset 15m)))
{{- end }}

{{- if .Values.monitoring.alerts.enabled -}}
{{- $own := printf "job=%q, namespace=%q" (include "crd-keeper.name" .) .Release.Namespace -}}
{{- $meanwhile := eq .Values.webhook.failurePolicy "Fail" | ternary "are refused" "go unchecked" -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "crd-keeper.metadata" (dict "root" . "labels" .Values.monitoring.alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: crd-keeper
      rules:
        - alert: CrdKeeperDown
          expr: absent(up{ {{- $own -}} } == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No crd-keeper replica answers, so CRD deletes and schema changes {{ $meanwhile }}.
        - alert: CrdKeeperNotReady
          expr: max(crd_keeper_ready{ {{- $own -}} }) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No crd-keeper replica is ready, so CRD deletes and schema changes {{ $meanwhile }}. /readyz says why.
        - alert: CrdKeeperNotRegistered
          expr: max by (configuration) (crd_keeper_webhook_registered{ {{- $own -}} }) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: The {{ "{{ $labels.configuration }}" }} webhook configuration is gone. Apply the manifests again.
        - alert: CrdKeeperCertificateExpiring
          expr: min by (certificate) (crd_keeper_certificate_expiry_timestamp_seconds{ {{- $own -}} }) - time() < 7 * 86400
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: The {{ "{{ $labels.certificate }}" }} certificate expires within a week and has not been renewed.
        - alert: CrdKeeperPolicyInvalid
          expr: min(crd_keeper_policy_valid{ {{- $own -}} }) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The policy was rejected and is not in force. The log names the bad key.
        - alert: CrdKeeperAdmissionPolicyMissing
          expr: max(crd_keeper_admission_policy_present{ {{- $own -}} }) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The admission policy for holds or the one that limits the server is gone, or its binding. Apply the manifests again.
        - alert: CrdKeeperGrantFailing
          expr: max(crd_keeper_grant_current{ {{- $own -}} }) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The server cannot update its role, so changes to new CRDs cannot be checked. The log says why.
        - alert: CrdKeeperChecksIncomplete
          expr: >-
            sum {{ printf "crd_keeper_incomplete_checks_total{%s}" $own | include "crd-keeper.rose" }}
          labels:
            severity: warning
          annotations:
            summary: A CRD change could not be checked, because its objects could not be read in time or at all.
        - alert: CrdKeeperChangeDenied
          expr: >-
            sum by (operation)
            {{ printf `crd_keeper_decisions_total{%s, verdict="deny", dry_run="false"}` $own | include "crd-keeper.rose" }}
          labels:
            severity: warning
          annotations:
            summary: A CRD {{ "{{ $labels.operation }}" }} was denied. "crd-keeper status" says which, and for whom.
        - alert: CrdKeeperSyncStuck
          expr: >-
            sum {{ printf "crd_keeper_stuck_dry_runs_total{%s}" $own | include "crd-keeper.rose" }}
          labels:
            severity: warning
          annotations:
            summary: A controller's dry run of a CRD change keeps being denied, so its sync is stuck. "crd-keeper status" says which.
        - alert: CrdKeeperLossAdmitted
          expr: >-
            sum by (operation) {{ printf "crd_keeper_admitted_losses_total{%s}" $own | include "crd-keeper.rose" }}
          labels:
            severity: warning
          annotations:
            summary: A CRD {{ "{{ $labels.operation }}" }} that loses data was admitted. "crd-keeper status" says what was lost.
        - alert: CrdKeeperSnapshotFailed
          expr: >-
            sum by (reason)
            {{ printf `crd_keeper_snapshots_total{%s, result="failed"}` $own | include "crd-keeper.rose" }}
          labels:
            severity: warning
          annotations:
            summary: The objects of a CRD whose change was {{ "{{ $labels.reason }}" }} could not be saved. The log says why.
        - alert: CrdKeeperSnapshotSpaceLow
          expr: max(crd_keeper_snapshot_bytes{ {{- $own -}} } > 0.9 * crd_keeper_snapshot_limit_bytes{ {{- $own -}} })
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: Snapshots take over 90% of snapshots.maxSize, so the next loss may be denied, or have no snapshot.
        - alert: CrdKeeperHoldNeedsUndo
          expr: max(crd_keeper_holds{ {{- $own -}} , state="recreated"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A lost object exists again, and what the old one owned is still held. "crd-keeper status" gives the undo or release.
{{- end }}
