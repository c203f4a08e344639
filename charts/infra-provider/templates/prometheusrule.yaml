{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $options := . }}
{{- $job := printf "job=\"%s-metrics\"" (include "infra-provider.fullname" $) }}
{{- $text := $.Files.Get "monitoring/rules.yaml" | replace "job=\"infra-provider-metrics\"" $job }}
{{- $operations := $.Files.Get "monitoring/operations-rules.yaml" | replace "job=\"infra-provider-ops\"" (printf "job=\"%s-ops\"" (include "infra-provider.fullname" $)) }}
{{- range .disabled }}
{{- if not (contains (printf "- alert: %s\n" .) (print $text $operations)) }}
{{- fail (printf "monitoring.rules.disabled: there is no alert %s" .) }}
{{- end }}
{{- end }}
{{- $groups := list }}
{{- $hasRoles := include "infra-provider.roles" $ | fromJsonArray | empty | not }}
{{- range $group := concat (fromYaml $text).groups (ternary (fromYaml $operations).groups list $hasRoles) }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- if not (has $rule.alert $options.disabled) }}
{{- /* The rules aggregate the namespace away, and an AlertmanagerConfig routes by it. */}}
{{- $_ := mergeOverwrite $rule.labels (dict "namespace" $.Release.Namespace) ($options.alertLabels | default dict) }}
{{- with $options.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- if $rules }}
{{- $groups = append $groups (set $group "rules" $rules) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "infra-provider.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- mergeOverwrite (include "infra-provider.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
