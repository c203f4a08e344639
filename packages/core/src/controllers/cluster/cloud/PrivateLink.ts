import { Effect } from "effect"
import { Cloud } from "../../../ports/Cloud.js"
import type { PrivateLinkConnection, PrivateLinkConsumers } from "../../../ports/CloudAccount.js"
import type { Home, Run, Task } from "../Scene.js"

const maxListed = 200

const results = { accept: "Accepted", reject: "Rejected" } as const

/** Taking an account off the cloud's list only stops new requests, so its connections are rejected as well. */
const answerTo = (
  { account, state }: PrivateLinkConnection,
  allowed: ReadonlyArray<string>,
): keyof typeof results | undefined => {
  if (allowed.includes(account)) return state === "Pending" ? "accept" : undefined
  return state === "Rejected" ? undefined : "reject"
}

const answerAll = (consumers: PrivateLinkConsumers, allowed: ReadonlyArray<string>, run: Run) =>
  Effect.gen(function* () {
    const { connections: found, ...service } = yield* consumers.describe
    const decided = found.map((connection) => ({ ...connection, answer: answerTo(connection, allowed) }))
    // Rejections first: one acceptance that fails must keep nobody connected.
    for (const turn of ["reject", "accept"] as const) {
      for (const { id, account } of decided.filter(({ answer }) => answer === turn)) {
        yield* consumers[turn](id)
        const state = results[turn]
        yield* run.event({
          reason: `Connection${state}`,
          message: `${state} the endpoint ${id} of the account ${account}`,
        })
      }
    }
    const connections = decided
      .map(({ id, account, state, answer }) => ({ id, account, state: answer ? results[answer] : state }))
      .sort((a, b) => (a.id < b.id ? -1 : 1))
    return { ...service, zones: service.zones.toSorted(), connections: connections.slice(0, maxListed) }
  })

/** An endpoint service before the private load balancer, with just the allowed accounts connected. */
export const ensurePrivateLink = (
  home: Home,
  loadBalancer: string,
  accounts: ReadonlyArray<string>,
): Task<Effect.Effect.Success<PrivateLinkConsumers["describe"]>> =>
  Effect.gen(function* () {
    const { owner, region, run } = home
    const [cloud, account] = [yield* Cloud, yield* home.account]
    const allowedAccounts = accounts.toSorted()
    const { id } = yield* cloud.ensure(owner, account.privateLink({ region, loadBalancer, allowedAccounts }), run)
    // No watch tells of a consumer that asks to connect.
    const question = { purpose: "consumers", about: [id, allowedAccounts], every: "30 seconds" } as const
    return yield* cloud.inspect(
      owner,
      question,
      answerAll(account.consumersOf({ region, id }), allowedAccounts, run),
      run,
    )
  })

export const withdrawPrivateLink = (home: Home): Task =>
  Effect.gen(function* () {
    const { owner, region, run } = home
    const blueprint = (yield* home.account).privateLink({ region, loadBalancer: "", allowedAccounts: [] })
    yield* (yield* Cloud).withdraw(owner, blueprint, run)
  })
