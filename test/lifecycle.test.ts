import { readFileSync } from "node:fs"
import { request } from "node:https"
import { join } from "node:path"
import { EC2 } from "@aws-sdk/client-ec2"
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2"
import { IAM } from "@aws-sdk/client-iam"
import { KMS } from "@aws-sdk/client-kms"
import { Route53 } from "@aws-sdk/client-route-53"
import { beforeAll, describe, expect, test } from "vitest"
import { parseAllDocuments } from "yaml"
import { clientOf, credentialsIn } from "./support/Aws.js"
import * as Quickstart from "./support/Quickstart.js"
import { eventually, example, garden, kubectl, kubectlFor, readyOf, sandbox } from "./support/Sandbox.js"

const [network, orders] = parseAllDocuments(example("quickstart")).map((document) => document.toJS())
const { encryption, access } = parseAllDocuments(example("production")).at(-1).toJS().spec
const [ec2, elb, iam, kms, route53] = [EC2, ElasticLoadBalancingV2, IAM, KMS, Route53].map((Client) => clientOf(Client))
const customer = access.privateLink.allowedAccounts[0]

const inCloud = async (wanted) => (await sandbox.cloud.list()).filter(({ type }) => type === wanted)
const scrape = async () => (await fetch(`${sandbox.env.INFRA_METRICS_URL}/metrics`)).text()
const current = () => kubectl.get("cluster/orders")

/** A new host checks the cloud at once, as a running one does every ten minutes. */
const restart = () => sandbox.host.stop().then(() => sandbox.host.start())

describe("a Cluster's life", () => {
  let status
  let shoot
  let inNamespace
  /** Removes what the consumer made in its own account. */
  let leave

  const pools = async () => {
    const [{ spec }] = await garden.list("shoots", "-A")
    return spec.provider.workers
      .map(({ name, minimum, machine }) => `${name.split("-")[0]} ${minimum} ${machine.type}`)
      .sort()
  }

  /** Judged by the data plane's own pods and claims, at the first moment that the Cluster says it is Ready. */
  const untilConverged = async () => {
    const cluster = await Quickstart.untilReady("cluster/orders")
    const objects = await shoot.list("pods,pvc,sts", ...inNamespace)
    const { spec } = cluster
    for (const component of ["pd", "tiflash", "tikv", "tidb"]) {
      const of = (wanted) =>
        objects.filter(({ kind, metadata }) => kind === wanted && metadata.name.includes(`db-${component}`))
      const { replicas = 0, storage } = spec[component] ?? {}
      const pods = of("Pod").map(({ metadata, spec, ...pod }) => [
        readyOf(pod)?.status,
        spec.containers[0].image,
        metadata.labels["controller-revision-hash"],
      ])
      const wanted = ["True", `pingcap/${component}:${spec.version}`, of("StatefulSet")[0]?.status.updateRevision]
      if (!spec.paused) expect(pods, component).toEqual(Array(replicas).fill(wanted))
      else expect(of("StatefulSet"), component).toEqual([])
      const claims = of("PersistentVolumeClaim").filter(({ metadata }) => !metadata.deletionTimestamp)
      expect(
        claims.map(({ status }) => status.capacity.storage),
        component,
      ).toEqual(Array(storage ? replicas : 0).fill(storage))
    }
    status = cluster.status
  }

  const change = async (spec) => {
    await kubectl.patch("cluster/orders", { spec })
    await untilConverged()
  }

  beforeAll(async () => {
    await kubectl.apply(example("platform-aws"), network, { ...orders, spec: { ...orders.spec, encryption, access } })
    status = (await Quickstart.untilReady("cluster/orders")).status
    shoot = kubectlFor(await sandbox.kubeconfig("default", "shop"))
    inNamespace = ["-n", status.dataPlaneNamespace]
    await Quickstart.writeRow()
  })

  test("its volumes are under its key, which Gardener's identity is granted", async () => {
    const { Volumes } = await ec2.describeVolumes({})
    expect(Volumes.map(({ KmsKeyId }) => KmsKeyId)).toEqual(Array(6).fill(status.encryptionKey))
    const { Grants } = await kms.listGrants({ KeyId: status.encryptionKey })
    expect(Grants.map(({ GranteePrincipal }) => GranteePrincipal)).toEqual([
      expect.stringMatching(/SANDBOXSANDBOXSANDBO$/),
    ])
  })

  test("it has an internal and a public NLB with the SQL port alone, and a name", async () => {
    for (const [reach, Scheme] of Object.entries({ private: "internal", public: "internet-facing" })) {
      const { loadBalancer: LoadBalancerArn, host } = status.endpoints[reach]
      const [found] = (await elb.describeLoadBalancers({ LoadBalancerArns: [LoadBalancerArn] })).LoadBalancers
      expect(found).toMatchObject({ Scheme, Type: "network" })
      expect((await elb.describeListeners({ LoadBalancerArn })).Listeners.map(({ Port }) => Port)).toEqual([4000])
      expect(await Quickstart.sql(["SELECT 1 AS one"], { host })).toEqual([{ one: 1 }])
    }
    expect((await shoot.get("service/db-public", ...inNamespace)).spec.loadBalancerSourceRanges).toEqual(
      access.public.allowedCidrs,
    )
    expect((await inCloud("dns-record")).map(({ id }) => id).join()).toContain(
      `${status.endpoints.private.dnsName}./CNAME`,
    )
  })

  test("PD and TiKV can lose one node at a time to a drain", () =>
    eventually(async () => {
      const budgets = await shoot.list("pdb", "db-pd", "db-tikv", ...inNamespace)
      expect(budgets.map(({ status }) => [status.expectedPods, status.disruptionsAllowed])).toEqual([
        [3, 1],
        [3, 1],
      ])
    }))

  test("a failed store gets a replacement, which goes when it recovers", async () => {
    await shoot("annotate", "pod/db-tikv-0", "sandbox.infra/fail=true", ...inNamespace)
    await eventually(async () =>
      expect((await current()).status.components.tikv).toMatchObject({ wanted: 4, failed: ["db-tikv-0"] }),
    )
    await shoot("annotate", "pod/db-tikv-0", "sandbox.infra/fail-", ...inNamespace)
    await untilConverged()
  })

  test("it scales out, onto machines that are there first", async () => {
    await change({ tikv: { replicas: 4 }, tiflash: { replicas: 1, cpu: 4, memory: "16Gi", storage: "50Gi" } })
    expect(await pools()).toEqual(expect.arrayContaining(["tikv 4 m6i.xlarge", "tiflash 1 m6i.xlarge"]))
  })

  test("TiFlash is not taken from a table that needs it", async () => {
    const { metadata } = await shoot.get("pod/db-pd-0", ...inNamespace)
    const { data } = await shoot.get("secret/db-cluster-client-secret", ...inNamespace)
    const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((name) => Buffer.from(data[name], "base64"))
    // What TiDB tells PD on ALTER TABLE ... SET TIFLASH REPLICA.
    const tellPd = (method, path, rule) =>
      new Promise((resolve, reject) => {
        const url = `https://127.0.0.1:${metadata.annotations["sandbox.infra/port-2379"]}/pd/api/v1/config/rule${path}`
        request(url, { method, ca, cert, key }, (answer) => resolve(answer.resume()))
          .on("error", reject)
          .end(JSON.stringify(rule))
      })
    await tellPd("POST", "", { group_id: "tiflash", id: "table-104-r", count: 1 })
    await kubectl.patch("cluster/orders", { spec: { tiflash: null } })
    expect((await Quickstart.untilReason("cluster/orders", "TiFlashInUse")).message).toMatch(/at least 1.*id 104/)
    expect((await shoot.get("tidbcluster/db", ...inNamespace)).spec.tiflash.replicas).toBe(1)
    await tellPd("DELETE", "/tiflash/table-104-r")
  })

  test("its disks grow before it scales in, and it is not Ready while a store drains", async () => {
    await shoot("annotate", "pod/db-tikv-3", "sandbox.infra/hold-drain=true", ...inNamespace)
    await kubectl.patch("cluster/orders", { spec: { tikv: { replicas: 3, storage: "300Gi" } } })
    await eventually(async () => expect(readyOf(await current()).message).toMatch(/^ScaleIn: .*db-tikv-3 is Offline/))
    expect((await ec2.describeVolumes({})).Volumes.filter(({ Size }) => Size === 300)).toHaveLength(4)
    expect(await pools()).toContain("tikv 4 m6i.xlarge")
    await shoot("annotate", "pod/db-tikv-3", "sandbox.infra/hold-drain-", ...inNamespace)
    await untilConverged()
    expect(await pools()).toEqual(["pd 3 m6i.xlarge", "system 2 m6i.xlarge", "tidb 2 m6i.xlarge", "tikv 3 m6i.xlarge"])
    await eventually(async () => expect(await inCloud("volume")).toHaveLength(6))
  })

  test("it takes a setting and a larger machine", async () => {
    await change({ tidb: { cpu: 8, config: { log: { "slow-threshold": 500 } } } })
    expect((await shoot.get("tidbcluster/db", ...inNamespace)).spec.tidb.config).toContain("slow-threshold = 500")
    expect((await pools()).filter((pool) => pool.startsWith("tidb"))).toEqual(["tidb 2 m6i.2xlarge"])
  })

  test("it is upgraded, and TiDB is told that the upgrade is over", async () => {
    await change({ version: "v8.5.7" })
    expect(status).toMatchObject({ version: "v8.5.7", phase: "Normal" })
    expect(readFileSync(join(sandbox.dir, "logs", "audit.log"), "utf8")).toMatch(/POST \/upgrade\/finish.*succeeded/)
  })

  test("it is paused without machines, and resumed", async () => {
    await change({ paused: true })
    expect([status.phase, await pools()]).toEqual(["Paused", ["system 2 m6i.xlarge"]])
    await change({ paused: false })
  })

  test("root gets a new password, and the first row is still there", async () => {
    const { password } = await Quickstart.connectionSecret()
    await change({ passwordRevision: 1 })
    await expect(Quickstart.sql(["SELECT 1"], { password })).rejects.toMatchObject({ code: "ER_ACCESS_DENIED_ERROR" })
    await Quickstart.expectRow()
    const logs = ["host", "audit"].map((name) => readFileSync(join(sandbox.dir, "logs", `${name}.log`), "utf8"))
    expect(logs.join()).not.toContain((await Quickstart.connectionSecret()).password)
  })

  test("what was changed in the cloud is repaired with an Event, and a consumer is accepted", async () => {
    const theirs = clientOf(EC2, await credentialsIn(customer))
    const { VpcId } = (await theirs.createVpc({ CidrBlock: "172.16.0.0/16" })).Vpc
    const wish = { VpcId, VpcEndpointType: "Interface", ServiceName: status.endpoints.privateLink.serviceName }
    const { VpcEndpointId: id } = (await theirs.createVpcEndpoint(wish)).VpcEndpoint
    leave = () => theirs.deleteVpcEndpoints({ VpcEndpointIds: [id] }).then(() => theirs.deleteVpc({ VpcId }))

    const RoleName = status.storageAccess.identity.split("/")[1]
    const HostedZoneId = (await kubectl.get("network/shop")).status.privateZone.id
    const record = async () =>
      (await route53.listResourceRecordSets({ HostedZoneId })).ResourceRecordSets.find(({ Type }) => Type === "CNAME")
    const ResourceRecordSet = await record()
    await route53.changeResourceRecordSets({
      HostedZoneId,
      ChangeBatch: { Changes: [{ Action: "DELETE", ResourceRecordSet }] },
    })
    await iam.deleteRolePolicy({ RoleName, PolicyName: "infra-provider" })
    await kms.scheduleKeyDeletion({ KeyId: status.encryptionKey, PendingWindowInDays: 7 })
    await elb.deleteLoadBalancer({ LoadBalancerArn: status.endpoints.public.loadBalancer })
    await restart()

    await eventually(async () =>
      expect((await current()).status.endpoints.public.loadBalancer).not.toBe(status.endpoints.public.loadBalancer),
    )
    await untilConverged()
    expect(status.endpoints.privateLink.connections).toEqual([{ id, account: customer, state: "Accepted" }])
    expect([await record(), (await kms.describeKey({ KeyId: status.encryptionKey })).KeyMetadata.KeyState]).toEqual([
      ResourceRecordSet,
      "Enabled",
    ])
    const { PolicyDocument } = await iam.getRolePolicy({ RoleName, PolicyName: "infra-provider" })
    expect(decodeURIComponent(PolicyDocument)).toContain(`/${status.storageAccess.prefix}/*`)
    const told = (await kubectl.list("events")).map(({ message }) => message).join("\n")
    for (const repair of [/KMS key .*had to/, /DNS record .*had to/, /load balancer .* is gone/])
      expect(told).toMatch(repair)
  })

  test("a restarted host that finds everything converged writes nothing", async () => {
    await Quickstart.untilReady("network/shop")
    await sandbox.host.stop()
    const calls = await Quickstart.callsFromNow()
    await sandbox.host.start()
    await eventually(async () => {
      const metrics = await scrape()
      for (const controller of ["account", "providertype", "provider", "network", "cluster"]) {
        expect(metrics).toMatch(
          new RegExp(`reconcile_total{controller="${controller}",result="(success|requeue_after)"} [1-9]`),
        )
        expect(metrics).toContain(`controller_runtime_active_workers{controller="${controller}"} 0`)
      }
    })
    expect((await calls()).map(({ action }) => action)).toEqual(
      expect.arrayContaining(["DescribeVpcs", "DescribeLoadBalancers"]),
    )
    expect((await calls()).filter(({ mutating }) => mutating)).toEqual([])
    // The one POST asks the garden for the Shoot's kubeconfig, which stores nothing.
    const requests = [...(await scrape()).matchAll(/^rest_client_requests_total.*method="(\w+)".* (\d+)$/gm)]
    expect(requests.filter(([, method]) => method !== "GET").map(([, ...rest]) => rest)).toEqual([["POST", "1"]])
  })

  test("it is deleted although the consumer is still connected, and nothing is left", async () => {
    await kubectl.remove(...Quickstart.everything)
    await kubectl("wait", "--for=delete", "--timeout=120s", "cluster/orders")
    await leave()
    await Quickstart.expectNothingLeft()
  })
})
