{{- /* Gives `account`, or else the host, these rules, in `namespace` or else everywhere. */ -}}
{{- define "infra-provider.grant" }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := merge (pick . "name" "namespace") (dict "labels" (include "infra-provider.labels" .root | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }} }
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "infra-provider.serviceAccountName" .root) | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $name := include "infra-provider.fullname" . }}
{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $watched := .Values.watchNamespace }}
{{- $argoCd := .Values.rbac.argoCdNamespaces }}
{{- if .Values.gitops.enabled }}
{{- $argoCd = dig "addOns" "argoCd" "namespace" "argocd" .Values.config | append $argoCd }}
{{- end }}

{{- /* Where the host's caches look. */}}
{{- $tenants := concat $rules.namespaced (ternary list $rules.argoCdWatch (empty $argoCd)) }}
{{- $everywhere := concat $rules.clusterScoped (ternary $tenants $rules.otherNamespaces (empty $watched)) }}

{{- if eq (include "infra-provider.certificateSource" .) "host" }}
{{- range $rules.certificateConfigurations }}
{{- $everywhere = set . "resourceNames" (list $name) | append $everywhere }}
{{- end }}
{{- $secret := $rules.certificateSecretCreation }}
{{- range $rules.certificateSecret }}
{{- $secret = set . "resourceNames" (list (include "infra-provider.certificateSecret" $)) | append $secret }}
{{- end }}
{{- include "infra-provider.grant" (dict "root" . "name" (print $name "-certificate") "namespace" .Release.Namespace "rules" $secret) }}
{{- end }}

{{- include "infra-provider.grant" (dict "root" . "name" $name "rules" $everywhere) }}
{{- include "infra-provider.grant" (dict "root" . "name" (print $name "-leader-election") "namespace" .Release.Namespace "rules" $rules.election) }}

{{- if $watched }}
{{- include "infra-provider.grant" (dict "root" . "name" $name "namespace" $watched "rules" $tenants) }}
{{- /* The Events of cluster-scoped objects are kept in `default`. */}}
{{- include "infra-provider.grant" (dict "root" . "name" (print $name "-events") "namespace" "default" "rules" $rules.events) }}
{{- range uniq .Values.rbac.secretNamespaces }}
{{- include "infra-provider.grant" (dict "root" $ "name" (print $name "-secrets") "namespace" . "rules" $rules.heldSecrets) }}
{{- end }}
{{- end }}

{{- range uniq $argoCd }}
{{- include "infra-provider.grant" (dict "root" $ "name" (print $name "-argocd") "namespace" . "rules" $rules.argoCd) }}
{{- end }}
{{- end }}
