{{- /* What the schema cannot say in words that help. This renders nothing. */ -}}
{{- $config := .Values.config -}}
{{- $secrets := .Values.secrets -}}
{{- $certificate := .Values.webhooks.certificate -}}

{{- if and $config.gardener (not $secrets.gardenKubeconfig.name) -}}
{{- fail "config.gardener needs secrets.gardenKubeconfig.name" -}}
{{- end -}}
{{- if and $secrets.gardenKubeconfig.name (not $config.gardener) -}}
{{- fail "secrets.gardenKubeconfig needs config.gardener.projectName" -}}
{{- end -}}
{{- if .Values.observabilityAgent.enabled -}}
{{- if not (and $config.observability $secrets.observabilityClientSecret.name (or $secrets.observabilityClientId.name (dig "observability" "clientId" "" $config))) -}}
{{- fail "observabilityAgent.enabled needs config.observability, secrets.observabilityClientSecret.name, and secrets.observabilityClientId.name or config.observability.clientId" -}}
{{- end -}}
{{- end -}}
{{- if and (eq (include "infra-provider.certificateSource" .) "secret") (not (and $certificate.secretName $certificate.caBundle)) -}}
{{- fail "webhooks.certificate.source=secret needs webhooks.certificate.secretName and caBundle" -}}
{{- end -}}
{{- if and (ne $certificate.source "secret") (or $certificate.secretName $certificate.caBundle) -}}
{{- fail "webhooks.certificate.secretName and caBundle need webhooks.certificate.source=secret" -}}
{{- end -}}
{{- if and (ne $certificate.source "certManager") $certificate.issuerRef -}}
{{- fail "webhooks.certificate.issuerRef needs webhooks.certificate.source=certManager" -}}
{{- end -}}
{{- if and (not .Values.serviceAccount.create) (or .Values.workloadIdentity.aws.roleArn .Values.workloadIdentity.gcp.serviceAccount) -}}
{{- fail "workloadIdentity needs serviceAccount.create; annotate your own ServiceAccount instead" -}}
{{- end -}}
{{- if ne (values .Values.ports | toJson | fromJsonArray | uniq | len) (len .Values.ports) -}}
{{- fail "ports.webhooks, ports.metrics and ports.health must differ" -}}
{{- end -}}
{{- range include "infra-provider.roles" . | fromJsonArray -}}
{{- if ne (values .ports | uniq | len) (len .ports) -}}
{{- fail (printf "operations.%s.ports must differ" .key) -}}
{{- end -}}
{{- if and (eq .role "proxy") (eq (empty .tlsSecretName) (empty (dig "operations" "proxy" "plainHttp" false $config))) -}}
{{- fail "operations.proxy needs either tlsSecretName or config.operations.proxy.plainHttp" -}}
{{- end -}}
{{- if and (eq .role "manager") (not (and .tlsSecretName (dig "serverless" "advertiseAddress" "" $config))) -}}
{{- fail "operations.manager needs tlsSecretName and config.serverless.advertiseAddress" -}}
{{- end -}}
{{- if and (eq .role "chaos") (not (dig "addOns" "install" "chaos-mesh" "enabled" false $config)) -}}
{{- fail "operations.chaos needs config.addOns.install.chaos-mesh.enabled" -}}
{{- end -}}
{{- if and (eq .role "config-manager") $.Values.hostNetwork (not $secrets.clusterConfigToken.name) -}}
{{- fail "with hostNetwork no NetworkPolicy can tell the hosts from others, so operations.configManager needs secrets.clusterConfigToken.name" -}}
{{- end -}}
{{- end -}}

{{- $fullname := include "infra-provider.fullname" . -}}
{{- if not (and (regexMatch "^[a-z]" $fullname) (print "name: " $fullname | fromYaml | dig "name" nil | kindIs "string")) -}}
{{- fail (printf "%q cannot name the release's objects: set fullnameOverride to a name that starts with a letter, and that YAML reads as text" $fullname) -}}
{{- end -}}

{{- /*
Helm forgets the values that it is not given. The Deployment remembers the installation, and after an uninstall or a
change of name the CRDs do. Without a cluster to ask, as in Argo CD, this finds nothing.
*/ -}}
{{- $witness := lookup "apps/v1" "Deployment" .Release.Namespace $fullname -}}
{{- if and (not $witness) .Values.crds.install -}}
{{- $witness = lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "accounts.cloud.pingcap.com" -}}
{{- end -}}
{{- $installation := include "infra-provider.installation" . -}}
{{- $before := dig "metadata" "annotations" "cloud.pingcap.com/installation" $installation $witness -}}
{{- if ne $before $installation -}}
{{- fail (printf "config.installation would change from %q to %q, which abandons every cloud resource that exists. Set it to %q; or, to go ahead, run: kubectl annotate -n %s %s/%s cloud.pingcap.com/installation-" $before $installation $before .Release.Namespace (lower $witness.kind) $witness.metadata.name) -}}
{{- end -}}
