image:
  # No image is published at a public address. Build one, push it to your registry, and name it here.
  repository: infra-provider
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and all serve the webhooks.
replicas: 2

# The host's config file. Listeners, the Lease's place and all that is secret are set by other values, and refused here.
#
# config:
#   installation: production
#   gardener: { projectName: tidb }
#
# `installation` tells this control plane's cloud resources from another's, and must never change. Default: the
# release's name.
config: {}
# `Secret` if the values of an add-on hold credentials.
configStorage: ConfigMap

# Keys of Secrets that you have made in the release's namespace. One without a name is not used.
secrets:
  gardenKubeconfig: { name: "", key: kubeconfig }
  # For the prober, the proxy and chaos, which only visit Shoots. Default: the one above.
  gardenVisitorKubeconfig: { name: "", key: kubeconfig }
  observabilityClientId: { name: "", key: clientId }
  observabilityClientSecret: { name: "", key: clientSecret }
  clusterConfigToken: { name: "", key: token }
  # As OTEL_EXPORTER_OTLP_HEADERS: name=value,name=value
  tracingHeaders: { name: "", key: headers }

# Reconcile only this namespace's objects, and the cluster-scoped kinds. Default: all.
watchNamespace: ""

# Argo CD delivers the add-ons of Shoots. It must be in `config.addOns.argoCd.namespace`, by default `argocd`.
gitops:
  enabled: false
# Needs `config.observability`.
observabilityAgent:
  enabled: false
# Adds /debug/pprof/ to the metrics port.
pprof:
  enabled: false
log:
  level: info
  format: json

ports:
  webhooks: 9443
  metrics: 8080
  health: 8081

# They stay when the release is uninstalled. A second release in one cluster turns this off.
crds:
  install: true

serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

# Who the host is in the clouds, for Accounts without a Secret.
workloadIdentity:
  aws:
    roleArn: ""
  gcp:
    serviceAccount: ""

rbac:
  create: true
  # With `watchNamespace`: the other namespaces that hold Secrets of Accounts, on which the host sets a finalizer.
  secretNamespaces: []
  # Where the host may manage Argo CD's Applications even without `gitops.enabled`, as it must to take them back.
  argoCdNamespaces: []
  # ClusterRoles for people, bound to nobody: viewer, editor, reader, planner and proxy-user.
  userRoles:
    create: true
    # Adds viewer to Kubernetes' own `view`, and editor to `edit` and `admin`.
    aggregate: false

webhooks:
  # Without them the controllers apply the same rules, and report a bad spec in its status. A ConfigSource's rules
  # are then only reported.
  enabled: true
  failurePolicy: Fail
  timeoutSeconds: 10
  # https://HOST[:PORT], for an API server that cannot reach the release's Service.
  url: ""
  certificate:
    # host:        the hosts issue and renew it, and fill in caBundle.
    # certManager: cert-manager does.
    # secret:      you do, with `secretName` and `caBundle`.
    source: host
    # For certManager. Default: a CA of the release's own.
    issuerRef: {}
    secretName: ""
    # In PEM.
    caBundle: ""

networkPolicy:
  enabled: true
  # Peers that may call the webhooks. Default: all, since most API servers are no pods that a selector could name.
  webhooksFrom: []
  # Peers that may read the metrics. Default: every pod in the cluster.
  metricsFrom: []
  # Egress rules. Default: no limit, since the addresses of clouds and data planes are not known beforehand.
  # Yours must also allow DNS, the API server, and what issues the pod's cloud credentials.
  egress: []

# Each is a Deployment with a ServiceAccount of its own, and also takes `resources` (default: the host's),
# `serviceAccountAnnotations`, `extraEnv`, `extraVolumes`, `extraVolumeMounts`, and `auditPath` in place of standard
# output. Their settings are under `config.operations`.
operations:
  prober:
    enabled: false
    replicas: 1
    ports: { metrics: 8080, health: 8081 }
  proxy:
    enabled: false
    replicas: 2
    ports: { metrics: 8080, health: 8081, proxy: 8443 }
    # A Secret with tls.crt and tls.key. Behind something that ends TLS, set config.operations.proxy.plainHttp instead.
    tlsSecretName: ""
    # Peers that may call it. Default: all.
    proxyFrom: []
  quotaExporter:
    enabled: false
    replicas: 1
    ports: { metrics: 8080, health: 8081 }
  infraExporter:
    enabled: false
    replicas: 1
    ports: { metrics: 8080, health: 8081 }
  # Needs the add-on chaos-mesh.
  chaos:
    enabled: false
    replicas: 1
    ports: { metrics: 8080, health: 8081 }
  configManager:
    enabled: false
    replicas: 2
    ports: { metrics: 8080, health: 8081, config: 8082, pushes: 8083 }
    # It may read every Secret and change every ConfigMap there, so make it one of its own. Default: the release's.
    namespace: ""
    # Peers that may deliver pushes. Default: all. Only the hosts and the manager may read the config.
    pushesFrom: []
  # The serverless tier. It needs config.serverless.advertiseAddress, where the data planes reach its Service.
  # Each of its parts has a switch in config.serverless.parts.
  manager:
    enabled: false
    replicas: 2
    ports: { metrics: 8080, health: 8081, grpc: 9090 }
    # A Secret with tls.crt, tls.key and ca.crt, for that address.
    tlsSecretName: ""
    serviceType: ClusterIP
    serviceAnnotations: {}
    # Peers that may call it. Default: all.
    grpcFrom: []

# The first two need the Prometheus Operator's CRDs.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    scrapeTimeout: 10s
    relabelings: []
    metricRelabelings: []
  rules:
    enabled: false
    labels: {}
    annotations: {}
    # Added to each alert.
    alertLabels: {}
    # Names of alerts to leave out.
    disabled: []
    runbookUrl: ""
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    # Default: the release's.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

# Made only for two replicas or more, since it could not protect one.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Default: across nodes and zones, where there are several.
topologySpreadConstraints: []
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# For an API server that cannot reach pods' addresses. Each replica then needs a node of its own, and a roll one more.
hostNetwork: false

podLabels: {}
podAnnotations: {}
commonLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

nameOverride: ""
fullnameOverride: ""
