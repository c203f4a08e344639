import { Effect } from "effect"
import type { Cluster } from "../../../api/Cluster.js"
import { equals } from "../../../kube/Json.js"
import { Cloud } from "../../../ports/Cloud.js"
import type { PrivateLinkConnection } from "../../../ports/CloudAccount.js"
import { explained } from "../../../ports/Provision.js"
import { placeOf } from "../../network/Site.js"
import type { Home, Task } from "../Scene.js"

type Link = NonNullable<NonNullable<Cluster["status"]["endpoints"]>["privateLink"]>

const maxListed = 200

const results = { reject: "Rejected", accept: "Accepted" } as const
type Answer = keyof typeof results

/** Taking an account off the cloud's list only stops new requests, so its connections are rejected as well. */
const answerTo = (
  { account, state, hindrance }: PrivateLinkConnection,
  allowed: ReadonlyArray<string>,
): Answer | undefined => {
  if (allowed.includes(account)) return state === "Pending" && !hindrance ? "accept" : undefined
  return state === "Rejected" ? undefined : "reject"
}

/** The endpoint service, for when it does not matter what it is made of. */
const anyLink = (home: Home) =>
  Effect.map(home.account, (account) =>
    account.privateLink({ region: home.region, loadBalancer: "", allowedAccounts: [] }),
  )

/** Gives the connections that are due one of these answers their answer, in that order. */
const answer = Effect.fnUntraced(function* (
  home: Home,
  id: string,
  allowed: ReadonlyArray<string>,
  answers: ReadonlyArray<Answer>,
) {
  const { owner, account, region, run } = home
  const follow = yield* (yield* Cloud).amend(owner, yield* anyLink(home), run)
  const consumers = (yield* account).consumersOf({ region, id })
  const { serviceName, zones, connections: found } = yield* consumers.describe
  const connections = new Map(found.map((connection) => [connection.id, connection]))
  for (const given of answers) {
    for (const connection of found.filter((other) => answerTo(other, allowed) === given)) {
      const state = results[given]
      const whose = `the endpoint ${connection.id} of the account ${connection.account}`
      const started = yield* consumers[given](connection.id)
      if (started) return yield* follow(started, `${given} ${whose}`)
      connections.set(connection.id, { ...connection, state })
      yield* run.event({ reason: `Connection${state}`, message: `${state} ${whose}` })
    }
  }
  const known = run.status().endpoints?.privateLink?.connections ?? []
  const listed: Array<Link["connections"][number]> = []
  for (const { hindrance, ...connection } of [...connections.values()]
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .slice(0, maxListed)) {
    listed.push(connection)
    if (!hindrance || known.some((other) => equals(other, connection))) continue
    const message = `The endpoint ${connection.id} of the account ${connection.account} gets no traffic: ${hindrance}`
    yield* run.event({ type: "Warning", reason: "ConnectionHindered", message })
  }
  return { id, serviceName, zones: zones.toSorted(), connections: listed }
})

/** An endpoint service before the private load balancer, with just the allowed accounts connected. */
export const ensurePrivateLink: (home: Home, loadBalancer: string, accounts: ReadonlyArray<string>) => Task<Link> =
  Effect.fnUntraced(function* (home, loadBalancer, accounts) {
    const { owner, site, region, run } = home
    const [cloud, account] = [yield* Cloud, yield* home.account]
    const allowedAccounts = accounts.toSorted()
    const network = { id: site.network.status.networkId ?? "", cidr: placeOf(site.network).cidr }
    const blueprint = account.privateLink({ region, loadBalancer, allowedAccounts, network })
    const { id } = yield* cloud.ensure(owner, blueprint, run)
    // No watch tells of a consumer that asks to connect.
    const question = { purpose: "consumers", about: [id, allowedAccounts], every: "30 seconds" } as const
    // Rejections first: one acceptance that fails must keep nobody connected.
    return yield* cloud.inspect(owner, question, answer(home, id, allowedAccounts, ["reject", "accept"]), run)
  })

export const rejectOthers = (home: Home, id: string, allowed: ReadonlyArray<string>): Task<Link> =>
  explained(answer(home, id, allowed, ["reject"]))

/** Keeps an account that is no longer allowed from connecting, in a cloud that would not ask us first. */
export const barOthers: (home: Home, id: string, allowed: ReadonlyArray<string>) => Task = Effect.fnUntraced(
  function* (home, id, allowed) {
    const { owner, region, run } = home
    const { narrow } = (yield* home.account).consumersOf({ region, id })
    if (!narrow) return
    const cloud = yield* Cloud
    const bar = Effect.gen(function* () {
      const follow = yield* cloud.amend(owner, yield* anyLink(home), run)
      const started = yield* narrow(allowed)
      if (started) yield* follow(started, `close the endpoint service ${id} to accounts that are no longer allowed`)
    })
    yield* cloud.inspect(owner, { purpose: "allowed", about: [id, allowed] }, bar, run)
  },
)

export const withdrawPrivateLink: (home: Home) => Task = Effect.fnUntraced(function* (home) {
  yield* (yield* Cloud).withdraw(home.owner, yield* anyLink(home), home.run)
})
