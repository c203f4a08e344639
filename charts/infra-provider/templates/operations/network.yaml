{{- $fullname := include "infra-provider.fullname" . }}
{{- $policy := .Values.networkPolicy }}
{{- $roles := include "infra-provider.roles" . | fromJsonArray }}
{{- if $roles }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $fullname }}-ops
  namespace: {{ .Release.Namespace | quote }}
  # The ServiceMonitor finds it as it does the hosts', and names the job after it.
  labels: {{- merge (dict "app.kubernetes.io/component" "metrics") (include "infra-provider.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "infra-provider.operationsSelector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics, protocol: TCP }
{{- end }}

{{- range $role := $roles }}
{{- $served := omit .ports "metrics" "health" }}
{{- if $served }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $fullname }}-{{ trimSuffix "-manager" .role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml .labels | nindent 4 }}
  {{- with .serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .serviceType | default "ClusterIP" }}
  selector: {{- toYaml .selector | nindent 4 }}
  ports:
    {{- range $name, $port := $served }}
    - { name: {{ $name }}, port: {{ int $port }}, targetPort: {{ $name }}, protocol: TCP }
    {{- end }}
{{- end }}
{{- if $policy.enabled }}
{{- $hosts := dict "podSelector" (dict "matchLabels" (include "infra-provider.selectorLabels" $ | fromYaml)) }}
{{- $managers := dict "podSelector" (dict "matchLabels" (merge (dict "app.kubernetes.io/component" "manager") .selector)) }}
{{- $peers := dict "metrics" ($policy.metricsFrom | default (list (dict "namespaceSelector" dict))) "proxy" .proxyFrom "pushes" .pushesFrom "grpc" .grpcFrom "config" (ternary list (list $hosts $managers) (not (empty $.Values.hostNetwork))) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml .labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $name, $port := omit .ports "health" }}
    - ports:
        - { port: {{ int $port }}, protocol: TCP }
      {{- with get $peers $name }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress: {{- $policy.egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
