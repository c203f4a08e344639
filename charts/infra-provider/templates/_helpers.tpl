{{- define "infra-provider.name" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
{{- end -}}

{{/* Short enough that a Service's name with its suffix is still a DNS label. */}}
{{- define "infra-provider.fullname" -}}
{{- $name := include "infra-provider.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 55 | trimAll "-" -}}
{{- end -}}

{{- define "infra-provider.selectorLabels" -}}
app.kubernetes.io/name: {{ include "infra-provider.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "infra-provider.labels" -}}
{{- $own := include "infra-provider.selectorLabels" . | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/version" (.Chart.AppVersion | replace "+" "_") -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .Release.Service -}}
{{- $_ := set $own "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._") -}}
{{- merge $own (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{- define "infra-provider.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "infra-provider.fullname" .) -}}
{{- end -}}

{{- define "infra-provider.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{- printf "%s@%s" $image.repository $image.digest -}}
{{- else -}}
{{- printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) -}}
{{- end -}}
{{- end -}}

{{- define "infra-provider.installation" -}}
{{- .Values.config.installation | default (.Release.Name | replace "." "-") -}}
{{- end -}}

{{/* Where the webhooks' certificate comes from, or nothing if there are no webhooks. */}}
{{- define "infra-provider.certificateSource" -}}
{{- if .Values.webhooks.enabled }}{{ .Values.webhooks.certificate.source }}{{ end -}}
{{- end -}}

{{/* Each source has a Secret of its own, so that a change of source never has two writers on one. */}}
{{- define "infra-provider.certificateSecret" -}}
{{- $fullname := include "infra-provider.fullname" . -}}
{{- $certificate := .Values.webhooks.certificate -}}
{{- get (dict "host" (print $fullname "-webhook-tls") "certManager" (print $fullname "-webhook-cert") "secret" $certificate.secretName) $certificate.source -}}
{{- end -}}

{{/* The name or address by which the API server calls the webhooks. */}}
{{- define "infra-provider.webhookHost" -}}
{{- if .Values.webhooks.url -}}
{{- (urlParse .Values.webhooks.url).hostname -}}
{{- else -}}
{{- printf "%s.%s.svc" (include "infra-provider.fullname" .) .Release.Namespace -}}
{{- end -}}
{{- end -}}

{{/* The host's config file: `config`, and what the other values imply. */}}
{{- define "infra-provider.config" -}}
{{- $fullname := include "infra-provider.fullname" . -}}
{{- $config := omit (deepCopy .Values.config) "operations" "serverless" -}}
{{- $_ := set $config "installation" (include "infra-provider.installation" .) -}}
{{- $_ := set $config "leaderElection" (merge (dict "namespace" .Release.Namespace) ($config.leaderElection | default dict) (dict "name" $fullname)) -}}
{{- with include "infra-provider.certificateSource" . -}}
{{- $webhooks := dict "bindAddress" (printf ":%d" (int $.Values.ports.webhooks)) -}}
{{- if eq . "host" -}}
{{- $_ := set $webhooks "selfManaged" (dict "namespace" $.Release.Namespace "secret" (include "infra-provider.certificateSecret" $) "configurations" $fullname "hosts" (list (include "infra-provider.webhookHost" $))) -}}
{{- else -}}
{{- $_ := set $webhooks "certDir" "/etc/infra-provider/tls" -}}
{{- end -}}
{{- $_ := set $config "webhooks" $webhooks -}}
{{- else -}}
{{- $_ := set $config "webhooks" (dict "bindAddress" "0") -}}
{{- end -}}
{{- with $config.gardener -}}
{{- $_ := set . "kubeconfigPath" "/etc/infra-provider/garden/kubeconfig" -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
