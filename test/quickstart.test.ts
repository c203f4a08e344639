import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { IAM } from "@aws-sdk/client-iam"
import { S3 } from "@aws-sdk/client-s3"
import { beforeAll, describe, expect, test } from "vitest"
import { parse, parseAllDocuments } from "yaml"
import { disputed } from "../packages/host/test/support/Scalars.js"
import { clientOf, credentialsIn } from "./support/Aws.js"
import * as Quickstart from "./support/Quickstart.js"
import {
  eventually,
  example,
  garden,
  kubectl,
  kubectlFor,
  pathTo,
  readyOf,
  run,
  sandbox,
  start,
} from "./support/Sandbox.js"

const binary = (args, options = {}) =>
  start(process.execPath, [pathTo("packages/host/bin/infra-provider.js"), ...args], options)

/** A kubeconfig whose second context may read only the namespace `default`, and what to remove afterwards. */
const tenant = async () => {
  const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: "tenant" }]
  const rules = [
    { apiGroups: ["cloud.pingcap.com", "serverless.pingcap.com"], resources: ["*"], verbs: ["list", "watch"] },
  ]
  const subjects = [{ kind: "ServiceAccount", ...metadata, namespace: "default" }]
  const objects = [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion, kind: "Role", metadata, rules },
    { apiVersion, kind: "RoleBinding", metadata, subjects, roleRef: { kind: "Role", ...metadata } },
  ]
  await kubectl.apply(...objects)
  const config = parse(readFileSync(sandbox.env.KUBECONFIG, "utf8"))
  config.users.push({ name: "tenant", user: { token: (await kubectl("create", "token", "tenant")).trim() } })
  config.contexts[0].context.namespace = "elsewhere"
  config.contexts.push({ name: "tenant", context: { cluster: config.clusters[0].name, user: "tenant" } })
  const kubeconfig = join(sandbox.dir, "tenant.kubeconfig")
  writeFileSync(kubeconfig, JSON.stringify(config))
  return { kubeconfig, objects }
}

describe("the commands", () => {
  test("crds prints all that the server has, and a reader that leaves is no error", async () => {
    const [whole, cut] = [binary(["crds"]), binary(["crds"])]
    cut.child.stdout.destroy()
    const args = ["apply", "--server-side", "--dry-run=server", "-f", "-"]
    const applied = await run("kubectl", args, { input: (await whole.ended).stdout })
    expect(applied.match(/serverside-applied/g)).toHaveLength(
      (await kubectl.list("crds")).filter(({ spec }) => spec.names.categories?.includes("infra")).length,
    )
    expect(await cut.ended).toEqual({ code: 0, stdout: "", stderr: "" })
  })

  test("--version names the package's version", async () => {
    const { version } = JSON.parse(readFileSync(pathTo("packages/host/package.json"), "utf8"))
    expect(await binary(["--version"]).ended).toEqual({ code: 0, stdout: `infra-provider ${version}\n`, stderr: "" })
  })

  test("kubectl reads disputed YAML as the commands do", async () => {
    const read = await run("kubectl", ["label", "--local", "-f", "-", "a=b", "-o", "json"], { input: disputed.text })
    expect(JSON.parse(read)).toMatchObject(disputed.value)
  })
})

describe("the quickstart", () => {
  let network
  let cluster
  let shoot

  beforeAll(async () => {
    await kubectl.apply(...Quickstart.everything)
    cluster = await Quickstart.untilReady("cluster/orders")
    network = await kubectl.get("network/shop")
    shoot = kubectlFor(await sandbox.kubeconfig("default", "shop"))
  })

  test("every kind can be waited for, and ProviderType counts its Providers", async () => {
    await kubectl("wait", "--for=condition=Ready", "--all", "accounts,providertypes,providers,networks,clusters")
    expect((await kubectl.get("providertype/aws")).status.providers).toBe(1)
    expect(cluster.status).toMatchObject({ phase: "Normal", version: "v8.5.5", binding: { name: "orders-connection" } })
    expect(await kubectl("get", "infra")).toMatch(/orders +shop +v8\.5\.5 +Normal +True/)
  })

  test("status shows the tree from the Provider down", async () => {
    const { code, stdout } = await binary(["status", "clusters/orders", "-A"]).ended
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(
        /Provider\/aws-main +Normal +True.*Network\/shop.*\ndefault +└─ Cluster\/orders +Normal +True/s,
      ),
    ])
  })

  test("validate takes the platform's objects from the cluster", async () => {
    const input = await kubectl("get", "accounts,providertypes,providers", "-o", "yaml")
    const args = ["validate", "-f", "-", "-f", pathTo("examples/quickstart.yaml"), "--strict", "--external", "Secret"]
    const stdout = "5 objects in 2 files: no errors, no warnings\n"
    expect(await binary(args, { input }).ended).toEqual({ code: 0, stdout, stderr: "" })
  })

  test("the connection Secret logs in, and a row can be written and read", async () => {
    const keys = Object.keys(await Quickstart.connectionSecret()).sort()
    expect(keys).toEqual(["ca.crt", "host", "password", "port", "type", "username"])
    await Quickstart.writeRow()
    await Quickstart.expectRow()
    await expect(Quickstart.sql(["SELECT 1"], { password: "" })).rejects.toMatchObject({
      code: "ER_ACCESS_DENIED_ERROR",
    })
  })

  test("the VPC, the role and a private, encrypted bucket are in the cloud", async () => {
    const { bucket: Bucket, identity } = network.status.backupStore
    const ids = (await Quickstart.cloudList()).map(({ type, id }) => `${type} ${id}`)
    expect(ids).toEqual(expect.arrayContaining([`vpc ${network.status.networkId}`, `bucket ${Bucket}`]))
    expect(ids).toContain(`role ${identity.split("/")[1]}`)
    const s3 = clientOf(S3)
    const { PublicAccessBlockConfiguration } = await s3.getPublicAccessBlock({ Bucket })
    expect(Object.values(PublicAccessBlockConfiguration)).toEqual([true, true, true, true])
    const [rule] = (await s3.getBucketEncryption({ Bucket })).ServerSideEncryptionConfiguration.Rules
    expect(rule.ApplyServerSideEncryptionByDefault.SSEAlgorithm).toBe("AES256")
  })

  test("the Shoot has a pool for each component, and its own API server has the TidbCluster", async () => {
    const { spec } = await garden.get(`shoot/${network.spec.shootName}`, "-n", "garden-tidb")
    expect(spec.provider.infrastructureConfig.networks.vpc.id).toBe(network.status.networkId)
    const pools = spec.provider.workers.map(({ name, minimum }) => `${name.split("-")[0]} ${minimum}`)
    expect(pools).toEqual(["system 2", "pd 3", "tikv 3", "tidb 2"])
    const [tidb, ...others] = await shoot.list("tidbclusters", "-A")
    expect(others).toEqual([])
    expect(tidb).toMatchObject({
      metadata: { namespace: cluster.status.dataPlaneNamespace },
      spec: { version: "v8.5.5" },
    })
    await expect(kubectl.list("tidbclusters")).rejects.toThrow(/doesn't have a resource type/)
  })

  test("a deleted connection Secret comes back with the same password", async () => {
    const before = await Quickstart.connectionSecret()
    await kubectl("delete", "secret/orders-connection", "--wait=false")
    await eventually(async () => expect(await Quickstart.connectionSecret()).toEqual(before))
  })

  test("a role is assumed with its external id, and a Provider says whose credentials are wrong", async () => {
    const [, , account, , provider] = parseAllDocuments(example("platform-aws")).map((document) => document.toJS())
    const named = (object, spec) => ({ ...object, metadata: { name: "far" }, spec: { ...object.spec, ...spec } })
    const id = "333333333333"
    const iam = clientOf(IAM, await credentialsIn(id))
    const Condition = { StringEquals: { "sts:ExternalId": "right" } }
    const trust = {
      Effect: "Allow",
      Principal: { AWS: "arn:aws:iam::123456789012:root" },
      Action: "sts:AssumeRole",
      Condition,
    }
    const AssumeRolePolicyDocument = JSON.stringify({ Version: "2012-10-17", Statement: [trust] })
    const { Arn: role } = (await iam.createRole({ RoleName: "infra-provider", AssumeRolePolicyDocument })).Role
    const objects = [
      named(account, { id, assumeRole: { role, externalId: "wrong" } }),
      named(provider, { account: "far" }),
    ]

    await kubectl.apply(...objects)
    await eventually(async () =>
      expect(readyOf(await kubectl.get("provider/far")).message).toContain(`sts:AssumeRole of ${role}`),
    )
    await kubectl.patch("account/far", { spec: { assumeRole: { externalId: "right" } } })
    await Quickstart.untilReady("account/far")
    expect((await Quickstart.untilReason("provider/far", "CloudDenied")).message).toContain(`123456789012, not ${id}`)
    await kubectl.remove(...objects)
    await iam.deleteRole({ RoleName: "infra-provider" })
  })

  test("no secret reaches a status, an Event or the log", async () => {
    const published = [
      JSON.stringify((await kubectl.list("infra", "-A")).map(({ status }) => status)),
      JSON.stringify(await kubectl.list("events", "-A")),
      readFileSync(join(sandbox.dir, "logs", "host.log"), "utf8"),
    ].join("\n")
    expect(published).toContain("Created the VPC")
    for (const secret of [(await Quickstart.connectionSecret()).password, "sandboxsandboxsandbox", "PRIVATE KEY"]) {
      expect(published).not.toContain(secret)
      expect(published).not.toContain(Buffer.from(secret).toString("base64").slice(0, -4))
    }
  })

  test("what is in use cannot finish deleting, and goes on serving", async () => {
    await kubectl.remove(example("platform-aws"))
    await kubectl("delete", "network/shop", "--wait=false")
    for (const object of ["account/aws-main", "providertype/aws", "provider/aws-main", "network/shop"]) {
      await Quickstart.untilReason(object, "InUse")
    }
    await Quickstart.untilReady("cluster/orders")
    await Quickstart.expectRow()
  })

  test("deleting the last user takes everything with it, and a tenant can watch it go", async ({ onTestFinished }) => {
    const { kubeconfig, objects } = await tenant()
    const watch = binary(["status", "-w", "-o", "json", "--kubeconfig", kubeconfig, "--context", "tenant"])
    onTestFinished(async () => {
      watch.child.kill("SIGKILL")
      await kubectl.remove(...objects)
    })
    const events = () =>
      watch.output.stdout
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    await eventually(() =>
      expect(events().slice(0, 2)).toMatchObject([
        { type: "ADDED", object: { name: "shop", marks: ["Deleting"], reason: "InUse", parent: { name: "aws-main" } } },
        { type: "ADDED", object: { name: "orders", ready: true } },
      ]),
    )

    await kubectl("delete", "cluster/orders", "--wait=false")
    await Quickstart.expectNothingLeft()

    await eventually(() => expect(events().at(-1)).toMatchObject({ type: "DELETED", object: { name: "shop" } }))
    watch.child.kill("SIGINT")
    expect(await watch.ended).toMatchObject({ code: 130, stderr: "" })
  })
})
