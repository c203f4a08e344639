import { annotations, isReady, type Json, Kube, type KubeError, type Reads, Stalled } from "@infra/core"
import { Conventions, notReady, untracked } from "@infra/core/internal"
import { Effect, Random } from "effect"
import { labels } from "../api/Common.js"
import { isGivenUp, Keyspace, type Stage } from "../api/Keyspace.js"
import { freeIn, nameFor } from "../keyspaces/Stock.js"
import type { Task } from "../pools/Home.js"
import type { Party, Scene } from "./Scene.js"

// How a tenant gets its keyspace. The claim is one write to the Keyspace, and nothing can ever take it back.

/** All that it has had. */
export const keyspacesOf = (reads: Reads, { owner }: Party): Effect.Effect<ReadonlyArray<Keyspace>, KubeError> =>
  Effect.map(reads.list(Keyspace, { labels: { [labels.tenant]: owner.id } }), (all) =>
    all
      .filter(({ spec }) => spec.claim?.id === owner.id)
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name)),
  )

export const advanceTo = (
  keyspace: Keyspace,
  stage: Stage,
  more?: Json.MergePatch<Pick<Keyspace["spec"], "snapshotTime" | "release">>,
): Task<Keyspace> => Effect.flatMap(Kube, (kube) => kube.patch(Keyspace, keyspace, { spec: { stage, ...more } }))

const claimOne = ({ kind, tenant, owner, home, revision }: Scene) =>
  Effect.gen(function* () {
    const [kube, pool] = [yield* Kube, home.pool.metadata.name]
    const { namespace, name, id, instanceId } = owner
    const claim = {
      kind: kind.kind === "Branch" ? "Branch" : "ServerlessCluster",
      namespace,
      name,
      id,
      instanceId,
      clusterName: "clusterName" in tenant.spec ? tenant.spec.clusterName : undefined,
      revision,
    } as const
    const [marks, spec] = [
      { [labels.pool]: pool, [labels.tenant]: id },
      { pool, claim, stage: "Preparing" },
    ] as const
    const stock = (yield* untracked(kube.list(Keyspace, freeIn(pool)))).filter(
      (one) => isReady(one) && !one.metadata.deletionTimestamp,
    )
    // At random, so that tenants who come together do not all reach for the same.
    const free = stock[yield* Random.nextIntBetween(0, Math.max(stock.length, 1))]
    return yield* free
      ? kube.patch(Keyspace, free, { metadata: { labels: marks }, spec })
      : kube.create(Keyspace, { metadata: { name: nameFor(tenant.metadata.uid, revision), labels: marks }, spec })
  })

const lost = new Stalled({
  reason: "KeyspaceMissing",
  message: `Its Keyspace is not here, and an empty one will not be put in its place. Restore that too; or, for a new database, create this without the annotation ${annotations.instanceId}`,
})

/** The keyspace for the tenant's present revision, once PD has it enabled and knows whose it is. */
export const bind = (scene: Scene): Task<Keyspace> =>
  Effect.gen(function* () {
    const { tenant, owner, home, revision, run } = scene
    const kube = yield* Kube
    const fitting = (all: ReadonlyArray<Keyspace>) =>
      all.filter(({ spec }) => spec.claim?.revision === revision && spec.pool === home.pool.metadata.name)
    // If a write that was given up for lost has come through after all, there are two. The one in use wins.
    const pick = (all: ReadonlyArray<Keyspace>) => {
      const held = fitting(all).filter(({ spec }) => !isGivenUp(spec.stage))
      return held.find(({ spec }) => spec.stage !== "Preparing") ?? held[0]
    }
    const known = pick(yield* keyspacesOf(kube, scene))
    const all = known ? [] : yield* keyspacesOf(kube.live, scene)
    const left = fitting(all).find(
      ({ metadata, spec }) => spec.stage === "Released" && spec.release?.recoverable && !metadata.deletionTimestamp,
    )
    const isFirst = !run.status().keyspace && !Conventions.isRestored(tenant) && all.length === 0
    const isReset = all.length > 0 && all.every(({ spec }) => (spec.claim?.revision ?? 0) < revision)
    const keyspace =
      known ??
      pick(all) ??
      (yield* left ? advanceTo(left, "Serving", { release: null }) : isFirst || isReset ? claimOne(scene) : lost)
    return keyspace.status.state === "ENABLED" && keyspace.status.tenant === owner.id
      ? keyspace
      : yield* notReady(Keyspace, keyspace)
  })
