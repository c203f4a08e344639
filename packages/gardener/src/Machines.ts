import { type DataPlaneCall, type KubeClient, type Pool, Waiting } from "@infra/core"
import { Effect } from "effect"
import { Node, type Shoot } from "./Kinds.js"
import { hasFailed, obstacleOf } from "./State.js"

/** Succeeds when each pool has as many usable nodes as it has pods. `client` is the Shoot's own. */
export const awaitMachines = (shoot: Shoot, client: KubeClient, pools: ReadonlyArray<Pool>): DataPlaneCall<void> =>
  Effect.gen(function* () {
    for (const { name, machineType, nodes, labels } of pools) {
      const ready = (yield* client.list(Node, { labels })).filter(
        ({ spec, status }) =>
          !spec?.unschedulable && status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True"),
      )
      if (ready.length >= nodes) continue
      if (hasFailed(shoot)) return yield* Effect.fail(obstacleOf(shoot))
      const errors = (shoot.status?.lastErrors ?? []).map(({ description }) => `; ${description}`).join("")
      const message = `Waiting for machines: the pool ${name} has ${ready.length} of ${nodes} ${machineType}${errors}`
      return yield* new Waiting({ reason: "AwaitingMachines", message })
    }
  })
