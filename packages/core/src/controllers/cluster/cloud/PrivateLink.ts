import { Effect } from "effect"
import { Cloud } from "../../../ports/Cloud.js"
import type { PrivateLinkConnection, PrivateLinkConsumers } from "../../../ports/CloudAccount.js"
import type { Run, Scene, Task } from "../Scene.js"

const maxListed = 200

/** Taking an account off the cloud's list only stops new requests, so its connections are rejected as well. */
const answerTo = ({ account, state }: PrivateLinkConnection, allowed: ReadonlyArray<string>) => {
  if (allowed.includes(account)) return state === "Pending" ? "accept" : undefined
  return state === "Rejected" ? undefined : "reject"
}

const answerAll = (consumers: PrivateLinkConsumers, allowed: ReadonlyArray<string>, run: Run) =>
  Effect.gen(function* () {
    const { connections: found, ...service } = yield* consumers.describe
    const connections: Array<PrivateLinkConnection> = []
    for (const connection of found.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
      const { id, account } = connection
      const answer = answerTo(connection, allowed)
      const state = answer ? ({ accept: "Accepted", reject: "Rejected" } as const)[answer] : connection.state
      if (answer) {
        yield* consumers[answer](id)
        yield* run.event({
          reason: `Connection${state}`,
          message: `${state} the endpoint ${id} of the account ${account}`,
        })
      }
      connections.push({ id, account, state })
    }
    return { ...service, zones: service.zones.toSorted(), connections: connections.slice(0, maxListed) }
  })

/** An endpoint service before the private load balancer, with just the allowed accounts connected. */
export const ensurePrivateLink = (
  scene: Scene,
  loadBalancer: string,
  accounts: ReadonlyArray<string>,
): Task<Effect.Effect.Success<PrivateLinkConsumers["describe"]>> =>
  Effect.gen(function* () {
    const { owner, region, run } = scene
    const [cloud, account] = [yield* Cloud, yield* scene.account]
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

export const withdrawPrivateLink = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { owner, region, run } = scene
    const blueprint = (yield* scene.account).privateLink({ region, loadBalancer: "", allowedAccounts: [] })
    yield* (yield* Cloud).withdraw(owner, blueprint, run)
  })
