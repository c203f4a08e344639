import { readFileSync } from "node:fs"
import { join } from "node:path"
import { IAM } from "@aws-sdk/client-iam"
import { S3 } from "@aws-sdk/client-s3"
import { beforeAll, describe, expect, test } from "vitest"
import { parseAllDocuments } from "yaml"
import { clientOf, credentialsIn } from "./support/Aws.js"
import * as Quickstart from "./support/Quickstart.js"
import { eventually, example, garden, kubectl, kubectlFor, readyOf, sandbox } from "./support/Sandbox.js"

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
    const { Arn: role } = (await iam.createRole({ RoleName: "infra", AssumeRolePolicyDocument })).Role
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
    await iam.deleteRole({ RoleName: "infra" })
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

  test("deleting the last user takes everything with it", async () => {
    await kubectl("delete", "cluster/orders", "--wait=false")
    await Quickstart.expectNothingLeft()
  })
})
