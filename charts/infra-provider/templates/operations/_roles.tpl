{{/* The pods of all roles. Their name differs from the hosts', so that no selector of those finds them. */}}
{{- define "infra-provider.operationsSelector" -}}
app.kubernetes.io/name: {{ printf "%s-ops" (include "infra-provider.name" . | trunc 59) | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The roles that are enabled, as a list in JSON: each one's values, and what follows from its name. */}}
{{- define "infra-provider.roles" -}}
{{- $roles := list -}}
{{- range $key, $values := .Values.operations -}}
{{- if $values.enabled -}}
{{- $role := kebabcase $key -}}
{{- $selector := merge (dict "app.kubernetes.io/component" $role) (include "infra-provider.operationsSelector" $ | fromYaml) -}}
{{- $labels := merge (deepCopy $selector) (include "infra-provider.labels" $ | fromYaml) -}}
{{- $name := printf "%s-%s" (include "infra-provider.fullname" $) $role -}}
{{- $visits := and (has $role (list "prober" "proxy" "chaos" "manager")) (not (empty $.Values.config.gardener)) -}}
{{- $roles = append $roles (merge (dict "key" $key "role" $role "name" $name "selector" $selector "labels" $labels "visitsShoots" $visits) $values) -}}
{{- end -}}
{{- end -}}
{{- toJson $roles -}}
{{- end -}}

{{/* One role's config file. It has nothing of the add-ons, whose values may hold credentials. */}}
{{- define "infra-provider.roleConfig" -}}
{{- $root := .root -}}
{{- $host := include "infra-provider.config" $root | fromYaml -}}
{{- $config := pick $host "installation" "providerTypes" "leaderElection" "tracing" "aws" "gcp" -}}
{{- with .auditPath -}}
{{- $_ := set $config "audit" (dict "path" .) -}}
{{- end -}}
{{- if .visitsShoots -}}
{{- $_ := set $config "gardener" $host.gardener -}}
{{- end -}}
{{- $own := dig "operations" .key dict $root.Values.config | deepCopy -}}
{{- if eq .role "proxy" -}}
{{- $_ := set $own "bindAddress" (printf ":%d" (int .ports.proxy)) -}}
{{- if .tlsSecretName -}}
{{- $_ := set $own "certDir" "/etc/infra-provider/tls" -}}
{{- end -}}
{{- else if eq .role "config-manager" -}}
{{- $own = merge (dict "namespace" (.namespace | default $root.Release.Namespace) "bindAddress" (printf ":%d" (int .ports.config)) "webhookBindAddress" (printf ":%d" (int .ports.pushes))) $own -}}
{{- else if eq .role "manager" -}}
{{- $gateway := dict "image" (include "infra-provider.image" $root) "namespace" $root.Release.Namespace "serviceAccount" (include "infra-provider.gatewayAccount" $root) -}}
{{- $defaults := dict "bindAddress" (printf ":%d" (int .ports.grpc)) "certDir" "/etc/infra-provider/tls" "gateway" $gateway -}}
{{- $config = merge $config (pick $host "clusterConfig" "cloud") (dict "serverless" (merge (deepCopy $root.Values.config.serverless) $defaults)) -}}
{{- end -}}
{{- if $own -}}
{{- $_ := set $config "operations" (dict .key $own) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* It has no rights. Its tokens only tell the manager that a gateway is calling. */}}
{{- define "infra-provider.gatewayAccount" -}}
{{ include "infra-provider.fullname" . }}-gateway
{{- end -}}
