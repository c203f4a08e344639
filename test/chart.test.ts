import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, test } from "vitest"
import { parse, parseAllDocuments, stringify } from "yaml"
import * as Config from "../packages/host/src/Config.js"
import { crds } from "../packages/host/src/Manifests.js"
import * as Quickstart from "./support/Quickstart.js"
import { eventually, helm, kubectl, pathTo, run, sandbox } from "./support/Sandbox.js"

const dir = mkdtempSync(join(tmpdir(), "infra-chart-"))
afterAll(() => rmSync(dir, { recursive: true }))

const name = "infra-provider"
const chart = pathTo("charts/infra-provider")

const template = (...sets) =>
  helm("template", name, chart, "--set=crds.install=false", ...sets.map((set) => `--set=${set}`))
const objectsIn = (text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? [])
const find = (objects, kind, named = name) => objects.find((one) => one.kind === kind && one.metadata.name === named)
const podOf = (objects) => find(objects, "Deployment").spec.template

test("the examples render the same each time, hold no key, and pass the API server's strictest checks", async () => {
  const { source, destination, ignoreDifferences } = parse(
    readFileSync(pathTo("examples/deploy/argocd.yaml"), "utf8"),
  ).spec
  const values = source.helm.valueFiles.map((file) => `--values=${pathTo(join(source.path, file))}`)
  const args = ["template", source.helm.releaseName, pathTo(source.path), "-n", destination.namespace, ...values]
  const [text, again] = await Promise.all([helm(...args), helm(...args, "--is-upgrade")])
  expect(again).toBe(text)
  expect(text).not.toMatch(/caBundle|tls\.key"?:|PRIVATE KEY/)

  const folder = join(dir, "kustomize")
  cpSync(pathTo("examples/deploy/kustomize"), folder, { recursive: true })
  writeFileSync(join(folder, "chart.yaml"), text)
  const objects = objectsIn(await kubectl("kustomize", folder))
  for (const ignored of ignoreDifferences) expect(find(objects, ignored.kind, ignored.name)).toBeDefined()
  for (const { metadata, spec } of crds())
    expect(find(objects, "CustomResourceDefinition", metadata.name).spec).toEqual(spec)
  expect(find(objects, "Deployment").spec).toMatchObject({ replicas: 2, minReadySeconds: 10 })
  expect(find(objects, "ServiceAccount").metadata.annotations).toEqual({
    "eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/infra-provider",
  })
  const { selector, endpoints } = find(objects, "ServiceMonitor").spec
  expect(find(objects, "Service", `${name}-metrics`)).toMatchObject({
    metadata: { labels: selector.matchLabels },
    spec: { ports: [{ name: endpoints[0].port }] },
  })

  await kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted", "--overwrite")
  const items = objects.filter(({ apiVersion }) => !/^(monitoring|apiextensions)\./.test(apiVersion))
  const flags = ["--server-side", "--field-manager=helm", "--dry-run=server", "--warnings-as-errors"]
  await run("kubectl", ["apply", ...flags, "-f", "-"], {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  })
})

test.concurrent.each([
  ["replica=3", /additional propert.*replica/i],
  ["image.digest=latest", /image.digest/],
  ["config.hibernation.idleAfter=soon", /idleAfter/],
  ["config.clusterConfig.token=hush", /additional propert.*token/i],
  ["config.gardener.projectName=tidb", /needs secrets.gardenKubeconfig.name/],
  ["webhooks.certificate.source=secret", /needs webhooks.certificate.secretName and caBundle/],
  ["operations.proxy.enabled=true", /needs either tlsSecretName or/],
  ["operations.chaos.enabled=true", /needs config.addOns.install.chaos-mesh.enabled/],
  ["config.operations.prober.concurrency=0", /concurrency/],
  ["ports.health=8080", /must differ/],
  ["fullnameOverride=1st", /starts with a letter/],
  ["fullnameOverride=no", /YAML reads as text/],
])("the value %s is refused", (set, message) => expect(template(set)).rejects.toThrow(message))

test("with cert-manager the pod mounts what is issued for the Service, and secrets come by reference", async () => {
  const objects = objectsIn(
    await template(
      "webhooks.certificate.source=certManager,image.digest=sha256:".concat("a".repeat(64)),
      "config.clusterConfig.url=https://configs.example,secrets.clusterConfigToken.name=tokens",
    ),
  )
  const { secretName, dnsNames } = find(objects, "Certificate").spec
  const { metadata, webhooks } = find(objects, "ValidatingWebhookConfiguration")
  const { service } = webhooks[0].clientConfig
  expect(dnsNames).toEqual([`${service.name}.${service.namespace}.svc`])
  expect(metadata.annotations).toEqual({ "cert-manager.io/inject-ca-from": `${name}/${name}` })
  const { volumes, containers } = podOf(objects).spec
  const mounted = volumes.find(({ secret }) => secret?.secretName === secretName)
  expect(Config.parse(find(objects, "ConfigMap").data["config.yaml"]).right.webhooks).toEqual({
    bindAddress: { port: 9443 },
    certDir: containers[0].volumeMounts.find((mount) => mount.name === mounted.name).mountPath,
  })
  expect(JSON.stringify(find(objects, "ClusterRole"))).not.toMatch(/webhookconfigurations|argoproj/)
  expect(containers[0].image).toBe(`infra-provider@sha256:${"a".repeat(64)}`)
  expect(containers[0].env).toContainEqual({
    name: "CLUSTER_CONFIG_TOKEN",
    valueFrom: { secretKeyRef: { name: "tokens", key: "token" } },
  })
})

// One story, on the release that the sandbox's host runs from.
describe("the release", () => {
  const account = {
    apiVersion: "cloud.pingcap.com/v1",
    kind: "Account",
    metadata: { name: "kept" },
    spec: { cloud: "aws", id: "123456789012" },
  }
  const get = (object) => kubectl.get(object, `--namespace=${name}`)
  const admitted = () => kubectl.dryRun({ ...account, metadata: { name: "another" } })
  const state = async () => ({
    account: await kubectl.get("account/kept"),
    certificate: (await get(`secret/${name}-webhook-tls`)).data,
    bundles: (await kubectl.list("mutatingwebhookconfigurations,validatingwebhookconfigurations")).flatMap(
      ({ webhooks }) => webhooks.map(({ clientConfig }) => clientConfig.caBundle),
    ),
  })
  const shortNames = async () => (await kubectl.get("crd/accounts.cloud.pingcap.com")).spec.names.shortNames ?? []

  test("is upgraded and rolled back, CRDs included, while admission goes on and nothing else changes", async () => {
    await kubectl.apply(account)
    await Quickstart.untilReady("account/kept")
    const [before, { spec }] = [await state(), await get(`deployment/${name}`)]
    const next = join(dir, "next")
    cpSync(chart, next, { recursive: true })
    const crd = join(next, "generated/crds/accounts.yaml")
    const changed = parse(readFileSync(crd, "utf8"))
    changed.spec.names.shortNames = ["upgraded"]
    writeFileSync(crd, stringify(changed, { version: "1.1" }))

    const upgrade = helm("upgrade", name, next, "--reuse-values", "--set=config.cloud.driftInterval=1h")
    let done = false
    upgrade.catch(() => {}).then(() => (done = true))
    while (!done) await admitted()
    await upgrade
    await admitted()
    expect(await shortNames()).toEqual(["upgraded"])
    expect(await state()).toEqual(before)
    expect((await get(`deployment/${name}`)).spec.template.metadata).not.toEqual(spec.template.metadata)

    await helm("rollback", name)
    expect(await shortNames()).not.toContain("upgraded")
    expect((await get(`deployment/${name}`)).spec).toEqual(spec)
    expect(await state()).toEqual(before)
  })

  test("refuses an upgrade that would forget the installation", () =>
    expect(helm("upgrade", name, chart, "--set=replicas=3")).rejects.toThrow(/would change from "sandbox"/))

  test("leaves its CRDs and their objects when it is uninstalled, and takes them up again", async () => {
    const before = await state()
    await sandbox.host.stop()
    try {
      await helm("uninstall", name)
      const made = "secrets,configmaps,roles,clusterroles,deployments,validatingwebhookconfigurations,crds"
      const left = await kubectl("get", made, "-A", "-l", `app.kubernetes.io/instance=${name}`, "-o", "name")
      expect(
        left
          .trim()
          .split("\n")
          .map((line) => line.split("/")[1]),
      ).toEqual(
        crds()
          .map(({ metadata }) => metadata.name)
          .sort(),
      )
      await expect(helm("install", name, chart)).rejects.toThrow(/would change from "sandbox"/)
    } finally {
      await helm("install", name, chart, `--values=${join(sandbox.dir, "run/host/values.yaml")}`)
      await sandbox.host.start()
    }
    await eventually(admitted)
    expect((await state()).account).toEqual(before.account)
    await kubectl.remove(account)
    await Quickstart.expectNothingLeft()
  })
})

describe("the operations roles", () => {
  const roles = ["prober", "proxy", "quotaExporter", "infraExporter", "chaos", "configManager"]
  const all = [
    ...roles.map((role) => `operations.${role}.enabled=true`),
    "operations.proxy.tlsSecretName=tls,config.addOns.install.chaos-mesh.enabled=true",
    "monitoring.rules.enabled=true,monitoring.dashboard.enabled=true",
  ]

  test("are off until they are asked for, and are no pods of the host's", async () => {
    const [none, objects] = await Promise.all([template(), template(...all)].map(async (text) => objectsIn(await text)))
    const deployments = (some) => some.filter(({ kind }) => kind === "Deployment")
    expect([deployments(none).length, deployments(objects).length]).toEqual([1, 7])
    for (const { spec } of deployments(objects)) {
      const isSelected = ({ spec: { template } }) =>
        Object.entries(spec.selector.matchLabels).every(([key, value]) => template.metadata.labels[key] === value)
      expect(deployments(objects).filter(isSelected)).toHaveLength(1)
    }
    expect(JSON.stringify(find(objects, "PrometheusRule"))).toContain("InfraProviderClusterUnhealthy")
    expect(JSON.stringify(find(objects, "ClusterRole", `${name}-config-manager`))).not.toMatch(/secrets|configmaps/)
    const items = objects.filter(
      ({ apiVersion, metadata }) =>
        !/^monitoring\./.test(apiVersion) && !none.some((one) => one.metadata.name === metadata.name),
    )
    await run("kubectl", ["apply", "--dry-run=server", "--warnings-as-errors", "-f", "-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    })
  })

  test("with one watched namespace, are granted nothing of a tenant's elsewhere", async () => {
    const objects = objectsIn(await template(...all, "watchNamespace=shop"))
    const everywhere = objects.filter(
      ({ kind, metadata }) => kind === "ClusterRole" && /-(prober|proxy|chaos|manager|exporter)$/.test(metadata.name),
    )
    expect(everywhere).toHaveLength(6)
    expect(JSON.stringify(everywhere.map(({ rules }) => rules))).not.toMatch(/"(secrets|clusters|networks|events)/)
    expect(find(objects, "Role", `${name}-prober`).metadata.namespace).toBe("shop")
  })
})
