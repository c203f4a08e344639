{{- $secrets := .Values.secrets }}
{{- range $role := include "infra-provider.roles" . | fromJsonArray }}
{{- /* The manager adds machines to Shoots, which a visitor may not. */}}
{{- $garden := ternary $secrets.gardenKubeconfig $secrets.gardenVisitorKubeconfig (or (eq .role "manager") (empty $secrets.gardenVisitorKubeconfig.name)) }}
{{- $config := include "infra-provider.roleConfig" (merge (dict "root" $) .) }}
{{- $metadata := dict "name" .name "namespace" $.Release.Namespace "labels" .labels }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with .serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if eq .role "manager" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- merge (dict "name" (include "infra-provider.gatewayAccount" $)) $metadata | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  config.yaml: | {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (deepCopy .labels) ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $checksum := list $config .serviceAccountAnnotations | toJson | sha256sum }}
      annotations: {{- merge (dict "checksum/config" $checksum) ($.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .name }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      {{- include "infra-provider.placement" $ | trim | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml .selector | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: {{ .role }}
          image: {{ include "infra-provider.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - {{ .role }}
            - --config=/etc/infra-provider/config/config.yaml
            - --leader-elect
            - --metrics-bind-address=:{{ int .ports.metrics }}
            - --health-probe-bind-address=:{{ int .ports.health }}
            - --log-level={{ $.Values.log.level }}
            - --log-format={{ $.Values.log.format }}
            {{- with $.Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $.Values.pprof.enabled }}
            - --pprof
            {{- end }}
          env:
            - name: HOME
              value: /tmp
            {{- range $variable, $secret := dict "CLUSTER_CONFIG_TOKEN" (ternary $secrets.clusterConfigToken dict (has .role (list "config-manager" "manager"))) "OTEL_EXPORTER_OTLP_HEADERS" $secrets.tracingHeaders }}
            {{- if $secret.name }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {{- toYaml $secret | nindent 18 }}
            {{- end }}
            {{- end }}
            {{- with .extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := .ports }}
            - { name: {{ $name }}, containerPort: {{ int $port }}, protocol: TCP }
            {{- end }}
          {{- include "infra-provider.lifecycle" $ | nindent 10 }}
          {{- with .resources | default $.Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $.Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - { name: config, mountPath: /etc/infra-provider/config, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if .visitsShoots }}
            - { name: garden, mountPath: /etc/infra-provider/garden, readOnly: true }
            {{- end }}
            {{- if .tlsSecretName }}
            - { name: tls, mountPath: /etc/infra-provider/tls, readOnly: true }
            {{- end }}
            {{- with .extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ .name }} }
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
        {{- if .visitsShoots }}
        - name: garden
          secret:
            secretName: {{ quote $garden.name }}
            items:
              - { key: {{ quote $garden.key }}, path: kubeconfig }
        {{- end }}
        {{- with .tlsSecretName }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with .extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
