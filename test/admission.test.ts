import { afterAll, beforeAll, expect, test } from "vitest"
import { parseAllDocuments } from "yaml"
import { expectNothingLeft, untilReady } from "./support/Quickstart.js"
import { example, kubectl, run, sandbox } from "./support/Sandbox.js"

const [network, cluster] = parseAllDocuments(example("quickstart")).map((document) => document.toJS())
const [, , account, type, provider] = parseAllDocuments(example("platform-aws")).map((document) => document.toJS())

/** A copy under another name, with some of its spec replaced. */
const like = (object, spec, metadata = {}) => ({
  ...object,
  metadata: { name: "other", ...metadata },
  spec: { ...object.spec, ...spec },
})

const edited = (object, spec) => like(object, spec, object.metadata)
const picky = like(provider, { allowedNamespaces: { matchLabels: { team: "payments" } } }, { name: "picky" })

beforeAll(async () => {
  // Admission does not need anything to be built, so the Network is kept from starting.
  await sandbox.cloud.inject({ action: "DescribeDhcpOptions", fault: "deny", times: 1000 })
  await kubectl.apply(example("platform-aws"), picky, edited(network, { shootName: "taken" }), cluster)
  await untilReady("provider/picky")
})

afterAll(async () => {
  await kubectl.remove(example("quickstart"), picky, example("platform-aws"))
  await expectNothingLeft()
  await sandbox.cloud.clearFaults()
})

test("a Network and a Cluster get their defaults and their parents' labels", async () => {
  const defaulted = await kubectl.dryRun(like(network, {}))
  expect(defaulted.spec).toMatchObject({
    shootName: expect.stringMatching(/^othe-\w{6}$/),
    zones: type.spec.regions[0].zones,
  })
  const { metadata, spec } = await kubectl.dryRun(like(cluster, {}))
  expect(spec).toMatchObject({ pd: { replicas: 3, storageClass: "gp3" }, tikv: { storageClass: "gp3" } })
  expect(metadata.labels).toEqual({
    "cloud.pingcap.com/provider-type": "aws",
    "cloud.pingcap.com/provider": "aws-main",
    "cloud.pingcap.com/project": "shop",
    "cloud.pingcap.com/region": "us-west-2",
    "cloud.pingcap.com/network": "shop",
  })
})

test("values are compared by meaning", async () => {
  const tikv = { replicas: 3, cpu: "4000m", memory: "16384Mi", storage: "204800Mi" }
  expect((await kubectl.dryRun(edited(cluster, { version: "8.5.5", tikv }))).spec.tikv).toMatchObject(tikv)
})

const tikv = (change) => ({ tikv: { ...cluster.spec.tikv, ...change } })

test.each([
  ["an id that does not fit its cloud", like(account, { id: "12345" }), /twelve digits/],
  ["a changed account id", edited(account, { id: "222222222222" }), /spec\.id.*cannot be changed/],
  ["a repeated zone", like(type, { regions: [{ name: "a", zones: ["b", "b"] }] }), /zones\[1\]/],
  ["a version in two spellings", like(type, { versions: ["v8.5.5", "8.5.5"] }), /spec\.versions\[1\].*is repeated/],
  ["a missing ProviderType", like(provider, { type: "none" }), /spec\.type.*does not exist/],
  ["a Provider without Gardener settings", like(provider, { gardener: undefined }), /spec\.gardener.*is required/],
  ["a missing Provider", like(network, { provider: "none" }), /spec\.provider.*does not exist/],
  ["a namespace that is not allowed", like(network, { provider: "picky" }), /does not allow the namespace default/],
  ["a taken Shoot name", like(network, { shootName: "taken" }), /spec\.shootName.*is taken/],
  [
    "every fault at once",
    like(network, { region: "mars", cidr: "10.0.0.0/26" }),
    /spec\.cidr.*\/16 to \/22.*spec\.region.*us-west-2, us-east-1/s,
  ],
  ["a removed zone", edited(network, { shootName: "taken", zones: ["us-west-2a"] }), /zones can only be added/],
  ["a missing Network", like(cluster, { network: "none" }), /spec\.network.*does not exist/],
  ["two TiKV nodes", like(cluster, tikv({ replicas: 2 })), /spec\.tikv\.replicas.*from 3/],
  ["an unknown version", like(cluster, { version: "v9.0.0" }), /spec\.version.*v8\.5\.5, v8\.5\.7/],
  ["an unknown storage class", like(cluster, tikv({ storageClass: "tape" })), /storageClass.*gp3, io2/],
  ["a node that no machine fits", like(cluster, tikv({ cpu: 64 })), /spec\.tikv.*m6i\.xlarge/],
  ["a smaller volume", edited(cluster, tikv({ storage: "100Gi" })), /at least 200Gi/],
  ["a downgrade", edited(cluster, { version: "v8.5.1" }), /cannot be downgraded/],
  [
    "another provider's label",
    like(cluster, {}, { labels: { "cloud.pingcap.com/provider": "picky" } }),
    /must be "aws-main"/,
  ],
])("the API server refuses %s", (_, object, message) => expect(kubectl.dryRun(object)).rejects.toThrow(message))

test("a protected Cluster cannot be deleted", async () => {
  await kubectl.patch("cluster/orders", { spec: { deletionProtection: true } })
  await expect(kubectl("delete", "cluster/orders")).rejects.toThrow(/deletionProtection/)
  await kubectl.patch("cluster/orders", { spec: { deletionProtection: false } })
})

test("replacing an object keeps its instance id", async () => {
  const idOf = ({ metadata }) => metadata.annotations["cloud.pingcap.com/instance-id"]
  const replaced = await run("kubectl", ["replace", "--dry-run=server", "-o", "json", "-f", "-"], {
    input: JSON.stringify(network),
  })
  expect(idOf(JSON.parse(replaced))).toBe((await kubectl.get("network/shop")).metadata.uid)
})

test("the instance id cannot be changed", () =>
  expect(kubectl("annotate", "--overwrite", "network/shop", "cloud.pingcap.com/instance-id=other")).rejects.toThrow(
    /cannot be changed/,
  ))
