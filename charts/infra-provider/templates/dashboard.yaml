{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "infra-provider.fullname" $ }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels:
    {{- mergeOverwrite (include "infra-provider.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  infra-provider.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
  {{- if include "infra-provider.roles" $ | fromJsonArray }}
  infra-provider-operations.json: |
    {{- $.Files.Get "monitoring/operations-dashboard.json" | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
