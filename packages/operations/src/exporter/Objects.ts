import { Backup, Cluster, conditionOf, isReady, Kube, type Metrics, type ObjectMeta, type Status } from "@infra/core"
import { Collector, type Collectors } from "@infra/core/internal"
import { Clock, Effect, type Scope } from "effect"
import * as Labels from "../Labels.js"

// Series that name one object each, which the host leaves out.

export interface Sighting {
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly status: Status
}

type Survey = Effect.Effect<ReadonlyArray<Sighting>, never, Kube>

/** Every object that decodes. A kind whose cache can't say is left out. */
export const survey = (kinds: ReadonlyArray<Collectors.PhasedKind>): Survey =>
  Effect.flatMap(Kube, (kube) =>
    Effect.forEach(
      kinds,
      (kind) =>
        Effect.map(Collector.cached(kube.list<Pick<Sighting, "status">, unknown>(kind)), (all = []) =>
          all.map(({ metadata, status }) => ({ kind: kind.kind, metadata, status })),
        ),
      { concurrency: "unbounded" },
    ),
  ).pipe(Effect.map((found) => found.flat()))

const secondsSince = (time: string, now: number) => Math.max(now - Date.parse(time), 0) / 1000

const labelsOf = ({ kind, metadata }: Sighting) => ({ kind, ...Labels.of(metadata) })

const states = (survey: Survey) =>
  Effect.gen(function* () {
    const sightings = Effect.provideService(survey, Kube, yield* Kube)
    yield* Collector.gauge(
      {
        name: "infra_object_ready",
        help: "Whether an object is Ready for its present spec.",
        labelNames: ["kind", ...Labels.names, "phase", "reason"],
      },
      Effect.map(sightings, (all) =>
        all.map((one) => {
          const [phase, reason] = [one.status.phase ?? "Pending", conditionOf(one.status, "Ready")?.reason ?? ""]
          return [{ ...labelsOf(one), phase, reason }, Number(isReady(one))]
        }),
      ),
    )
    yield* Collector.gauge(
      {
        name: "infra_object_deleting_seconds",
        help: "How long ago an object was deleted that is still there.",
        labelNames: ["kind", ...Labels.names],
      },
      Effect.zipWith(sightings, Clock.currentTimeMillis, (all, now) =>
        all.flatMap((one) => {
          const since = one.metadata.deletionTimestamp
          return since ? [[labelsOf(one), secondsSince(since, now)] as const] : []
        }),
      ),
    )
  })

/** The moment that each Cluster's newest good Backup holds, scheduled or not. One of an earlier namesake is no use. */
const lastGoodOf = (cluster: Cluster, backups: ReadonlyArray<Backup>): string | undefined =>
  backups
    .filter(({ metadata, status }) => status.result === "Succeeded" && !metadata.deletionTimestamp)
    .flatMap(({ status }) => status.snapshotTime ?? [])
    .filter((time) => time >= cluster.metadata.creationTimestamp)
    // A Cluster that was restored with its control plane is younger than its Backups.
    .concat(cluster.status.backup?.lastGoodTime ?? [])
    .sort()
    .at(-1)

const backups = Effect.gen(function* () {
  const kube = yield* Kube
  const ageOf = Effect.fnUntraced(function* (cluster: Cluster) {
    const { name, namespace, creationTimestamp } = cluster.metadata
    const last = lastGoodOf(cluster, yield* kube.list(Backup, { namespace, where: { "spec.clusterName": name } }))
    const scheduled = cluster.spec.backup !== undefined && !cluster.spec.paused
    // A schedule that has never succeeded is the worst case, and must not be the one without a series.
    const since = last ?? (scheduled ? creationTimestamp : undefined)
    const labels = { ...Labels.of(cluster.metadata), scheduled: `${scheduled}` }
    return since ? [[labels, secondsSince(since, yield* Clock.currentTimeMillis)] as const] : []
  })
  yield* Collector.gauge(
    {
      name: "infra_cluster_backup_age_seconds",
      help: "The age of a Cluster's newest good snapshot; or its own, if it has a schedule and no such snapshot.",
      labelNames: [...Labels.names, "scheduled"],
    },
    Effect.map(Collector.cached(Effect.flatMap(kube.list(Cluster), Effect.forEach(ageOf))), (all = []) => all.flat()),
  )
})

export const publish = (survey: Survey): Effect.Effect<void, never, Kube | Metrics | Scope.Scope> =>
  Effect.zipRight(states(survey), backups)
