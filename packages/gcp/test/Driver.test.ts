import { generateKeyPairSync } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"
import { inspect } from "node:util"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { NotLeader } from "@infra/core"
import { CloudTelemetry } from "@infra/core/internal"
import { Effect, Redacted } from "effect"
import { expect, onTestFinished, test } from "vitest"
import { WriteGuard } from "../../core/src/kube/Api.js"
import { dialect } from "../src/Dialect.js"
import { errorOf, Refusal } from "../src/Errors.js"
import { Gcp } from "../src/index.js"
import { freeRange } from "../src/resources/NatSubnet.js"

process.env.METADATA_SERVER_DETECTION = "none"

const access = { cloud: "gcp", accountId: "our-project" }
const claim = { owner: { installation: "test" }, name: "ours", purpose: "test", tag: "ours" }
const failureOf = (call) => Effect.runPromise(Effect.flip(call))
const refused = (code, message) => [code, JSON.stringify({ error: { code, message } })]

/** A driver for a Google that gives these answers, by a part of the path, and none at all to anything else. */
const serve = async (answers = {}, options = {}) => {
  const all = { ...answers, "/v3/projects/": [200, '{"name":"projects/42","state":"ACTIVE"}'] }
  const requests = []
  const server = createServer(({ url, headers }, response) => {
    requests.push({ url, token: headers.authorization })
    const [status, body] = Object.entries(all).find(([part]) => url.includes(part))?.[1] ?? []
    if (status) response.writeHead(status, { "content-type": "application/json" }).end(body)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close().closeAllConnections())
  const endpoint = `http://127.0.0.1:${server.address().port}`
  const driver = await Effect.runPromise(Gcp.driver({ endpoint, accessToken: "ambient", ...options }))
  return { driver, requests, endpoint, open: (more = {}) => Effect.runPromise(driver.open({ ...access, ...more })) }
}

const pem = { type: "pkcs8", format: "pem" } as const
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048, privateKeyEncoding: pem })
const key = { type: "service_account", project_id: "our-project", client_email: "us@x", private_key: privateKey }
const secretOf = (text) =>
  Redacted.make({ "serviceaccount.json": typeof text === "string" ? text : JSON.stringify(text) })

/** One create through each kind of client. */
const createsOf = (account) =>
  [
    account.network({ region: "r", cidr: "10.0.0.0/16" }).resources[0],
    ...account.backupStore({ region: "r" }).resources.slice(0, 2),
    account.privateZone({ networkId: "n", name: "z" }).resources[0],
  ].map((resource) => resource.create(claim, String, "0".repeat(32)))

test("every client signs with its own Account's token, ends a silent call, and never repeats a change", async () => {
  const token = [200, JSON.stringify({ accessToken: "borrowed", expireTime: "2999-01-01T00:00:00Z" })]
  const { open, requests } = await serve({ ":generateAccessToken": token }, { requestTimeout: "2 seconds" })
  const own = await open()
  const borrowed = await open({ assumeRole: { role: "them@our-project.iam.gserviceaccount.com" } })
  requests.length = 0
  const counted = []
  const telemetry = { called: ({ cloud, service }, result) => counted.push(`${cloud} ${service} ${result}`) }
  const creates = [own, borrowed]
    .flatMap(createsOf)
    .map(Effect.provideService(CloudTelemetry.CloudTelemetry, telemetry))
  const guard = Effect.provideService(WriteGuard, { check: new NotLeader({}) })
  for (const create of creates) expect((await failureOf(guard(create)))._tag).toBe("NotLeader")
  expect(requests).toEqual([])

  const errors = await Promise.all(creates.map(failureOf))
  expect(errors.map(({ kind }) => kind)).toEqual(Array(8).fill("Unavailable"))
  expect(requests.map(({ token }) => token).sort()).toEqual(
    ["ambient", "borrowed"].flatMap((name) => Array(4).fill(`Bearer ${name}`)),
  )
  expect(new Set(counted)).toEqual(
    new Set(["compute", "storage", "iam", "dns"].map((name) => `gcp ${name} Unavailable`)),
  )
  expect(inspect(errors, { depth: 10 })).not.toMatch(/ambient|borrowed/)
})

test("a silent call ends although garbage is collected while it waits", async () => {
  const { open } = await serve({}, { requestTimeout: "1 second" })
  const creates = createsOf(await open())
  setFlagsFromString("--expose-gc")
  const collecting = setInterval(runInNewContext("gc"), 300)
  onTestFinished(() => clearInterval(collecting))
  const errors = await Promise.all(creates.map(failureOf))
  expect(errors.map(({ kind }) => kind)).toEqual(Array(4).fill("Unavailable"))
})

test("every client's denial has one shape, and names the permission", async () => {
  const { open } = await serve({ "/v1/": refused(403, "No") })
  const errors = await Promise.all(createsOf(await open()).map(failureOf))
  expect(errors.map(({ kind, message }) => `${kind} ${message}`)).toEqual(
    ["compute.networks", "storage.buckets", "iam.serviceAccounts", "dns.managedZones"].map(
      (name) => `Denied ${name}.create failed: No`,
    ),
  )
})

test("a key is exchanged for a token, and nothing else in a Secret is used or quoted", async () => {
  const { driver, open, requests, endpoint } = await serve({
    "/token": [200, '{"access_token":"exchanged","expires_in":3600}'],
  })
  await open({ secret: secretOf({ ...key, token_uri: `${endpoint}/theirs` }) })
  expect(requests.splice(0)).toMatchObject([{ url: "/token" }, { token: "Bearer exchanged" }])

  for (const [secret, why] of [
    [{ ...key, type: "external_account", credential_source: { url: `${endpoint}/theirs` } }, "No other type"],
    ['{"private_key": "s3cret', "needs the key serviceaccount.json"],
    [{ ...key, private_key: "s3cret" }, "PEM"],
    [{ ...key, project_id: "another" }, "belong to the GCP project another"],
  ]) {
    const error = await failureOf(driver.open({ ...access, secret: secretOf(secret) }))
    expect(error).toMatchObject({ kind: "Denied", message: expect.stringContaining(why) })
    expect(inspect(error, { depth: 10 })).not.toMatch(/s3cret|PRIVATE KEY/)
  }
  expect(requests).toEqual([])
})

test("a failed exchange of a key is repeated by the read alone, not by the library as well", async () => {
  const { driver, requests } = await serve({ "/token": refused(503, "Later") })
  expect((await failureOf(driver.open({ ...access, secret: secretOf(key) }))).kind).toBe("Unavailable")
  expect(requests.map(({ url }) => url)).toEqual(Array(3).fill("/token"))
})

test("an account that cannot be impersonated is named, and the call that needed it is not blamed", async () => {
  const { driver } = await serve({ ":generateAccessToken": refused(403, "No") })
  const role = "them@our-project.iam.gserviceaccount.com"
  const messageFor = async (assumeRole) => (await failureOf(driver.open({ ...access, assumeRole }))).message
  expect(await messageFor({ role })).toBe(`iam.serviceAccounts.getAccessToken of ${role} failed: No`)
  expect(await messageFor({ role: "../them" })).toContain("a service account's email")
  expect(await messageFor({ role, externalId: "x" })).toContain("no external ids")
})

test("a new key stays out of the error about a garbled answer", async () => {
  const { open } = await serve({ "/keys": [200, '{"privateKeyData":"s3cret'] })
  const error = await failureOf((await open()).keysOf("someone").create)
  expect(error.kind).toBe("Unavailable")
  expect(inspect(error, { depth: 10, showHidden: true })).not.toContain("s3cret")
})

test("a service account that IAM denies knowing is absent, if the list can be read", async () => {
  const { open } = await serve({ "/serviceAccounts/": refused(403, "No"), "/serviceAccounts": [200, "{}"] })
  const [account] = (await open()).keyedIdentity({ bucket: "b", prefix: "p" }).resources
  expect(await Effect.runPromise(account.observe(claim, undefined))).toEqual([])
})

const observe = (resource) => Effect.runPromise(resource.observe(claim, undefined))

test("a denial is told from a new account, a stranger's bucket and a customer's lock-out", async () => {
  const { open } = await serve({
    "cryptoKeys/theirs": refused(401, "Expired"),
    ":getIamPolicy": refused(403, "No"),
    "/serviceAccounts/": [200, "{}"],
    "/b/ours": refused(403, "No"),
    "/b?": [200, "{}"],
  })
  const account = await open()
  const [bucket, identity] = account.backupStore({ region: "r" }).resources
  expect(await observe(bucket)).toMatchObject([{ id: "ours", tag: undefined }])
  expect((await failureOf((await observe(identity))[0].updates())).kind).toBe("Unsettled")
  const [grant] = account.volumeKey({ region: "r", user: "u", key: "cryptoKeys/theirs" }).resources
  expect((await failureOf(grant.observe(claim, undefined))).kind).toBe("Denied")
})

test("a key whose versions were destroyed gets a new one, and a disk that needed an old one is named", async () => {
  const name = "projects/our-project/locations/r/keyRings/infra-provider/cryptoKeys/ours"
  const versions = ["DESTROYED", "ENABLED"].map((state, i) => ({ name: `${name}/cryptoKeyVersions/${i + 1}`, state }))
  const json = (body) => [200, JSON.stringify(body)]
  const disks = [{ name: "old", diskEncryptionKey: { kmsKeyName: versions[0].name } }]
  const { open, requests } = await serve({
    "/cryptoKeyVersions": json({ cryptoKeyVersions: versions }),
    "/cryptoKeys/": json({ name, labels: { "infra-owner": "ours" }, primary: versions[0] }),
    "/disks": json({ items: { "zones/r-a": { disks } } }),
    "/snapshots": json({}),
  })
  const [resource] = (await open()).volumeKey({ region: "r", user: "u" }).resources
  expect(await Effect.runPromise(resource.create(claim))).toBe(name)
  expect(requests.at(-1).url).toContain(`${name}/cryptoKeyVersions`)
  expect((await failureOf((await observe(resource))[0].updates())).message).toContain("so old cannot be read")
})

test("a version that is about to be destroyed is rescued, although another is lost", async () => {
  const name = "projects/our-project/locations/r/keyRings/infra-provider/cryptoKeys/ours"
  const versions = ["DESTROYED", "DESTROY_SCHEDULED"].map((state, i) => ({
    name: `${name}/cryptoKeyVersions/${i + 1}`,
    state,
  }))
  const json = (body) => [200, JSON.stringify(body)]
  const { open } = await serve({
    "/cryptoKeyVersions": json({ cryptoKeyVersions: versions }),
    "/cryptoKeys/": json({ name, labels: { "infra-owner": "ours" }, primary: versions[1] }),
    "/disks": json({
      items: { "zones/r-a": { disks: [{ name: "old", diskEncryptionKey: { kmsKeyName: versions[0].name } }] } },
    }),
    "/snapshots": json({}),
  })
  const [found] = await observe((await open()).volumeKey({ region: "r", user: "u" }).resources[0])
  expect((await Effect.runPromise(found.updates()))[0].description).toBe("cancel the destruction of version 2")
})

test.each([
  [403, "RESOURCE_OPERATION_RATE_EXCEEDED", "", "Throttled"],
  [403, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'", "Throttled"],
  [403, "quotaExceeded", "Quota 'ROUTERS' exceeded. Limit: 10.0 globally.", "Quota"],
  [429, "RESOURCE_EXHAUSTED", "Maximum number of service accounts on project reached.", "Quota"],
  [429, "RESOURCE_EXHAUSTED", "Slow down", "Throttled"],
  [400, "resourceNotReady", "", "Unsettled"],
  [400, "badRequest", "There is a peering operation in progress on the local or peer network", "Unsettled"],
  [400, "INVALID_ARGUMENT", "Service account a@b does not exist.", "Unsettled"],
  [400, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "", "InUse"],
  [412, "conditionNotMet", "", "Unsettled"],
  [400, "invalid", "", "Invalid"],
  [503, "backendError", "", "Unavailable"],
])("%i %s (%s) is %s", (status, reason, message, kind) => {
  expect(errorOf("a call", new Refusal({ status, reason, message })).kind).toBe(kind)
})

test.each([
  ["googleapi: Error 403: Quota 'FORWARDING_RULES' exceeded.  Limit: 15.0 globally., quotaExceeded", "Quota"],
  ["googleapi: Error 403: Required 'compute.forwardingRules.create' permission, forbidden", "Denied"],
  ["googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded", undefined],
  ["no nodes are ready", undefined],
])("a cloud controller's %s is read for what it is", (complaint, kind) => {
  expect(dialect.refusalIn(`Error syncing load balancer: ${complaint}`)?.kind).toBe(kind)
})

test.each([
  ["10.8.0.0/16", 256, /^10\.8\.(19[2-9]|2\d\d)\.\d+\/26$/],
  ["10.8.0.0/22", 16, /^10\.8\.3\.\d+\/28$/],
])("the last quarter of %s has %i NAT ranges", (cidr, count, form) => {
  const taken = []
  for (let range = freeRange(cidr, taken, "a"); range; range = freeRange(cidr, taken, range)) taken.push(range)
  expect([new Set(taken).size, taken.filter((range) => !form.test(range))]).toEqual([count, []])
})
