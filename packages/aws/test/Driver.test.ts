import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { inspect } from "node:util"
import { Effect } from "effect"
import { expect, onTestFinished, test, vi } from "vitest"
import { Aws } from "../src/index.js"

const accountId = "123456789012"
const access = { cloud: "aws", accountId }
const region = "us-west-2"

const ok = (action, xml) => [200, `<${action}Response><${action}Result>${xml}</${action}Result></${action}Response>`]
const denied = [403, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>No</Message></Error></ErrorResponse>"]
const callerIs = (arn) => ok("GetCallerIdentity", `<Account>${accountId}</Account><Arn>${arn}</Arn>`)

/** A driver for an AWS that gives these answers, by action or for S3 by method: those that the sandbox never gives. */
const driverFor = async (answers, onServer = (_server) => {}) => {
  const all = { GetCallerIdentity: callerIs(`arn:aws:iam::${accountId}:user/us`), ...answers }
  const server = createServer(async (request, response) => {
    const sent = await text(request)
    const action = new URLSearchParams(sent).get("Action") ?? String(request.headers["x-amz-target"]).split(".")[1]
    const [status, body] = all[action] ?? all[request.method](sent)
    response.writeHead(status).end(body)
  })
  onServer(server)
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const endpoint = `http://127.0.0.1:${server.address().port}`
  return Effect.runPromise(Aws.driver({ endpoint, credentials: { accessKeyId: "dummy", secretAccessKey: "dummy" } }))
}

const accountFor = async (answers) => Effect.runPromise((await driverFor(answers)).open(access))
const failureOf = (call) => Effect.runPromise(Effect.flip(call))

test("an idle connection is closed although the far end would keep it", async () => {
  const sockets = []
  const driver = await driverFor({}, (server) => {
    server.keepAliveTimeout = 0
    // Node takes this hint only in place of a limit of its own, so it shortens the wait and no more.
    server.prependListener("request", ({ socket }, response) => {
      sockets.push(socket)
      response.setHeader("connection", "keep-alive").setHeader("keep-alive", "timeout=2")
    })
  })
  await Effect.runPromise(driver.open(access))
  await vi.waitFor(() => expect(sockets.map(({ destroyed }) => destroyed)).toEqual([true]), 20_000)
})

test("an answer that stops halfway is given up, and a read is tried again", async () => {
  const [status, body] = callerIs(`arn:aws:iam::${accountId}:user/us`)
  let requests = 0
  const server = createServer((_, response) => {
    if (++requests === 1) response.writeHead(status).write(body.slice(0, 20))
    else response.writeHead(status).end(body)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close().closeAllConnections())
  const endpoint = `http://127.0.0.1:${server.address().port}`
  const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" }
  const driver = await Effect.runPromise(Aws.driver({ endpoint, credentials, requestTimeout: "2 seconds" }))
  await Effect.runPromise(driver.open(access))
  expect(requests).toBe(2)
})

test("a role that cannot be assumed is named, and the call that needed it is not blamed", async () => {
  const role = `arn:aws:iam::${accountId}:role/theirs`
  const driver = await driverFor({ AssumeRole: denied })
  expect(await failureOf(driver.open({ ...access, assumeRole: { role } }))).toMatchObject({
    kind: "Denied",
    message: `sts:AssumeRole of ${role} failed: AccessDenied: No`,
  })
})

test.each([
  [ok("GetRole", `<Role><Arn>arn:aws:iam::${accountId}:role/team/host</Arn></Role>`), "role/team/host"],
  [denied, "role/host"],
])("the principal of a role's session is the role (%#)", async (GetRole, role) => {
  const GetCallerIdentity = callerIs(`arn:aws:sts::${accountId}:assumed-role/host/pod-1`)
  expect((await accountFor({ GetCallerIdentity, GetRole })).principal).toBe(`arn:aws:iam::${accountId}:${role}`)
})

test("a new key's secret stays out of the error about a garbled answer", async () => {
  const account = await accountFor({ CreateAccessKey: [200, "<a><SecretAccessKey>s3cret</b"] })
  const error = await failureOf(account.keysOf("someone").create)
  expect(error.kind).toBe("Unavailable")
  expect(inspect(error, { depth: 10, showHidden: true })).not.toContain("s3cret")
})

test("a failure that EC2 lists in a successful answer is a failure", async () => {
  const item = "<item><error><code>InvalidState</code><message>Not yet</message></error></item>"
  const account = await accountFor({
    AcceptVpcEndpointConnections: [200, `<R><unsuccessful>${item}</unsuccessful></R>`],
  })
  expect(await failureOf(account.consumersOf({ region, id: "vpce-svc-1" }).accept("vpce-1"))).toMatchObject({
    kind: "Unsettled",
    message: "ec2:AcceptVpcEndpointConnections failed: InvalidState: Not yet",
  })
})

test.each([
  ["DescribeKey", {}],
  ["ListGrants", { DescribeKey: [200, '{"KeyMetadata":{"Arn":"arn:theirs"}}'] }],
])("a customer's key that denies us %s names the action, and holds up no removal", async (action, answers) => {
  const account = await accountFor({ ...answers, [action]: [400, '{"__type":"AccessDeniedException"}'] })
  const [grant] = account.volumeKey({ region, user: account.principal, key: "alias/theirs" }).resources
  const [found] = await Effect.runPromise(grant.observe({ tag: "ours" }, undefined))
  const message = expect.stringContaining(`kms:${action}`)
  expect(await failureOf(found.updates())).toMatchObject({ kind: "Denied", message })
  expect(await failureOf(found.delete)).toMatchObject({ kind: "NotEmpty", message })
})

test("a provider that has lost its audience gets it back", async () => {
  const account = await accountFor({
    GetOpenIDConnectProvider: ok("GetOpenIDConnectProvider", "<ClientIDList><member>other</member></ClientIDList>"),
    AddClientIDToOpenIDConnectProvider: ok("AddClientIDToOpenIDConnectProvider", ""),
  })
  const [provider] = account.identityProvider({ issuer: "https://i.example" }).resources
  const [found] = await Effect.runPromise(provider.observe({ tag: "ours" }, undefined))
  const [update] = await Effect.runPromise(found.updates())
  expect(update.description).toBe("add the audience sts.amazonaws.com")
  await Effect.runPromise(update.apply)
})

test("what a role wants covers who may assume it", async () => {
  const account = await accountFor({})
  const wantedFor = (subjects) =>
    account.federatedIdentity({ bucket: "b", prefix: "p", issuer: "https://i.example", subjects }).resources[0].wanted
  expect(wantedFor(["a"])).not.toEqual(wantedFor(["b"]))
})

test.each([
  ["api error TooManyLoadBalancers: The maximum number has been reached", "Quota", /network load balancers per region/],
  [
    "api error AccessDenied: not authorized to perform: elasticloadbalancing:CreateListener",
    "Denied",
    /CreateListener/,
  ],
  ["api error RequestLimitExceeded: slow down", undefined, /^$/],
  ["could not find any suitable subnets", undefined, /^$/],
])("a cloud controller's %s is read for what it is", async (complaint, kind, message) => {
  const refusal = (await driverFor({})).dialect.refusalIn(`Error syncing load balancer: ${complaint}`)
  expect([refusal?.kind, refusal?.message ?? ""]).toEqual([kind, expect.stringMatching(message)])
})

test("a bucket's policy that is read stale neither loses a loan nor brings one back, and keeps what others wrote", async () => {
  const theirs = { Sid: "Theirs", Effect: "Deny", NotAction: "s3:Get*" }
  const policies = [JSON.stringify({ Id: "kept", Statement: theirs })]
  let shown = 0
  const account = await accountFor({
    GET: () => [200, policies.at(shown)],
    PUT: (sent) => [200, void policies.push(sent)],
  })
  const folders = [{ prefix: "db/one", writable: false }]
  const [loan] = account.lending({
    region,
    bucket: "ours",
    folders,
    identity: "arn:aws:iam::210987654321:role/db",
  }).resources
  const [a, b, c] = ["a", "b", "c"].map((id) => ({ owner: { id } }))
  const written = () => JSON.parse(policies.at(-1)).Statement.map(({ Sid }) => Sid.replace("InfraLoan", ""))

  await Effect.runPromise(Effect.all([loan.create(a), loan.create(b)], { concurrency: 2 }))
  expect(written()).toEqual(["Theirs", "a0", "a1", "b0", "b1"])
  shown = 2
  await Effect.runPromise(
    Effect.zipRight(
      Effect.flatMap(loan.observe(a), ([found]) => found.delete),
      loan.create(c),
    ),
  )
  expect(written()).toEqual(["Theirs", "b0", "b1", "c0", "c1"])
  expect(JSON.parse(policies.at(-1))).toMatchObject({ Id: "kept", Statement: expect.arrayContaining([theirs]) })
})
