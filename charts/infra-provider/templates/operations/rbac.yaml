{{- if .Values.rbac.create }}
{{- $watched := .Values.watchNamespace }}
{{- range include "infra-provider.roles" . | fromJsonArray }}
{{- $rules := get ($.Files.Get "generated/operations.yaml" | fromYaml) .role }}
{{- if eq .role "manager" }}
{{- $_ := append $rules.clusterScoped (dict "nonResourceURLs" (list "/metrics") "verbs" (list "get")) | set $rules "clusterScoped" }}
{{- range $rules.own }}
{{- $_ := set . "resourceNames" (list (include "infra-provider.gatewayAccount" $)) }}
{{- end }}
{{- end }}
{{- $grants := list (dict "name" .name "rules" (concat $rules.clusterScoped (ternary $rules.namespaced list (empty $watched)))) }}
{{- $grants = append $grants (dict "name" (print .name "-leader-election") "namespace" $.Release.Namespace "rules" $rules.election) }}
{{- $grants = append $grants (dict "name" (print .name "-own") "namespace" (.namespace | default $.Release.Namespace) "rules" $rules.own) }}
{{- if $watched }}
{{- $grants = append $grants (dict "name" .name "namespace" $watched "rules" $rules.namespaced) }}
{{- $grants = append $grants (dict "name" (print .name "-events") "namespace" "default" "rules" $rules.events) }}
{{- $name := print .name "-secrets" }}
{{- range uniq $.Values.rbac.secretNamespaces }}
{{- $grants = append $grants (dict "name" $name "namespace" . "rules" $rules.accountSecrets) }}
{{- end }}
{{- end }}
{{- $account := dict "root" $ "account" .name }}
{{- range $grants }}
{{- if .rules }}
{{- include "infra-provider.grant" (merge . $account) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
