{{- $fullname := include "infra-provider.fullname" . }}
{{- $source := include "infra-provider.certificateSource" . }}
{{- $mountsCertificate := has $source (list "certManager" "secret") }}
{{- $secrets := .Values.secrets }}
{{- /* A pod reads its config, and is given its cloud identity, only when it starts. */}}
{{- $checksums := dict "checksum/config" (include "infra-provider.config" . | sha256sum) "checksum/identity" (list .Values.workloadIdentity .Values.serviceAccount.annotations | toJson | sha256sum) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $fullname }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "infra-provider.labels" . | nindent 4 }}
  annotations:
    cloud.pingcap.com/installation: {{ include "infra-provider.installation" . | quote }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "infra-provider.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "infra-provider.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge $checksums (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "infra-provider.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      # Five seconds of preStop, and the 25 that the host gives itself, with five to spare.
      terminationGracePeriodSeconds: 35
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "infra-provider.placement" . | trim | nindent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "infra-provider.selectorLabels" $ | nindent 14 }}
          # Counting the pods that a roll is about to remove could leave the new ones together.
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      containers:
        - name: host
          image: {{ include "infra-provider.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config=/etc/infra-provider/config/config.yaml
            # Even one replica has a rival during a roll.
            - --leader-elect
            - --metrics-bind-address=:{{ int .Values.ports.metrics }}
            - --health-probe-bind-address=:{{ int .Values.ports.health }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.gitops.enabled }}
            - --enable-gitops-v2
            {{- end }}
            {{- if .Values.observabilityAgent.enabled }}
            - --enable-o11y-agent
            {{- end }}
            {{- if .Values.pprof.enabled }}
            - --pprof
            {{- end }}
          env:
            # Helm and the clouds' SDKs write below it.
            - name: HOME
              value: /tmp
            {{- range $variable, $secret := dict "O11Y_AUTH0_CLIENT_ID" $secrets.observabilityClientId "O11Y_AUTH0_CLIENT_SECRET" $secrets.observabilityClientSecret "CLUSTER_CONFIG_TOKEN" $secrets.clusterConfigToken "OTEL_EXPORTER_OTLP_HEADERS" $secrets.tracingHeaders }}
            {{- if $secret.name }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {{- toYaml $secret | nindent 18 }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := .Values.ports }}
            {{- if or $source (ne $name "webhooks") }}
            - name: {{ $name }}
              containerPort: {{ int $port }}
              protocol: TCP
            {{- end }}
            {{- end }}
          {{- include "infra-provider.lifecycle" . | nindent 10 }}
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - { name: config, mountPath: /etc/infra-provider/config, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if $secrets.gardenKubeconfig.name }}
            - { name: garden, mountPath: /etc/infra-provider/garden, readOnly: true }
            {{- end }}
            {{- if $mountsCertificate }}
            - { name: tls, mountPath: /etc/infra-provider/tls, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          {{- if eq .Values.configStorage "Secret" }}
          secret: { secretName: {{ $fullname }} }
          {{- else }}
          configMap: { name: {{ $fullname }} }
          {{- end }}
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
        {{- with $secrets.gardenKubeconfig.name }}
        - name: garden
          secret:
            secretName: {{ quote . }}
            items:
              - { key: {{ quote $secrets.gardenKubeconfig.key }}, path: kubeconfig }
        {{- end }}
        {{- if $mountsCertificate }}
        - name: tls
          secret: { secretName: {{ include "infra-provider.certificateSecret" . | quote }} }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
