import { Effect } from "effect"
import type { Cluster } from "../../../api/Cluster.js"
import { Cloud } from "../../../ports/Cloud.js"
import type { PrivateLinkConnection } from "../../../ports/CloudAccount.js"
import { explained } from "../../../ports/Provision.js"
import type { Home, Task } from "../Scene.js"

type Link = NonNullable<NonNullable<Cluster["status"]["endpoints"]>["privateLink"]>

const maxListed = 200

const results = { reject: "Rejected", accept: "Accepted" } as const
type Answer = keyof typeof results

/** Taking an account off the cloud's list only stops new requests, so its connections are rejected as well. */
const answerTo = ({ account, state }: PrivateLinkConnection, allowed: ReadonlyArray<string>): Answer | undefined => {
  if (allowed.includes(account)) return state === "Pending" ? "accept" : undefined
  return state === "Rejected" ? undefined : "reject"
}

/** Gives the connections that are due one of these answers their answer, in that order. */
const answer = (
  { account, region, run }: Home,
  id: string,
  allowed: ReadonlyArray<string>,
  answers: ReadonlyArray<Answer>,
) =>
  Effect.gen(function* () {
    const consumers = (yield* account).consumersOf({ region, id })
    const { serviceName, zones, connections: found } = yield* consumers.describe
    const connections = new Map(found.map((connection) => [connection.id, connection]))
    for (const given of answers) {
      for (const connection of found.filter((other) => answerTo(other, allowed) === given)) {
        const state = results[given]
        yield* consumers[given](connection.id)
        connections.set(connection.id, { ...connection, state })
        const message = `${state} the endpoint ${connection.id} of the account ${connection.account}`
        yield* run.event({ reason: `Connection${state}`, message })
      }
    }
    const listed = [...connections.values()].sort((a, b) => (a.id < b.id ? -1 : 1)).slice(0, maxListed)
    return { id, serviceName, zones: zones.toSorted(), connections: listed }
  })

/** An endpoint service before the private load balancer, with just the allowed accounts connected. */
export const ensurePrivateLink = (home: Home, loadBalancer: string, accounts: ReadonlyArray<string>): Task<Link> =>
  Effect.gen(function* () {
    const { owner, region, run } = home
    const [cloud, account] = [yield* Cloud, yield* home.account]
    const allowedAccounts = accounts.toSorted()
    const { id } = yield* cloud.ensure(owner, account.privateLink({ region, loadBalancer, allowedAccounts }), run)
    // No watch tells of a consumer that asks to connect.
    const question = { purpose: "consumers", about: [id, allowedAccounts], every: "30 seconds" } as const
    // Rejections first: one acceptance that fails must keep nobody connected.
    return yield* cloud.inspect(owner, question, answer(home, id, allowedAccounts, ["reject", "accept"]), run)
  })

export const rejectOthers = (home: Home, id: string, allowed: ReadonlyArray<string>): Task<Link> =>
  explained(answer(home, id, allowed, ["reject"]))

export const withdrawPrivateLink = (home: Home): Task =>
  Effect.gen(function* () {
    const { owner, region, run } = home
    const blueprint = (yield* home.account).privateLink({ region, loadBalancer: "", allowedAccounts: [] })
    yield* (yield* Cloud).withdraw(owner, blueprint, run)
  })
