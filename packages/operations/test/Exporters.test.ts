import { it } from "@effect/vitest"
import { Account, Backup, Cloud, CloudError, Cluster, Controllers, Metrics, Network } from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { InfraExporter, QuotaExporter } from "@infra/operations"
import { Context, Effect, Layer, TestClock } from "effect"
import { expect } from "vitest"
import { applyPlatform, examples } from "../../core/test/support/Examples.js"
import { backUp, remove } from "../../core/test/support/Jobs.js"
import { after, applyCluster } from "../../core/test/support/Running.js"
import { samplesOf } from "./support/Probes.js"

const started = (layer) =>
  Effect.map(
    Layer.build(Layer.provideMerge(layer, Metrics.layer)),
    (services) => (name) => samplesOf(Context.get(services, Metrics), name),
  )

const refused = new CloudError({ kind: "Denied", message: "not allowed" })

/** A cloud with two quotas in one region. `cloud.vpcs` and `cloud.open` are effects. */
const cloudOf = (cloud) =>
  Layer.effect(
    Cloud,
    Effect.map(Cloud, (inner) => {
      const quotas = () =>
        Effect.succeed(
          ["vpcs", "disks"].map((resource) => ({
            resource,
            quota: resource,
            region: "r",
            read: Effect.suspend(() => cloud[resource]),
          })),
        )
      return {
        ...inner,
        open: (access) =>
          Effect.zipRight(
            Effect.suspend(() => cloud.open),
            Effect.map(inner.open(access), (account) => ({ ...account, quotas })),
          ),
      }
    }),
  ).pipe(Layer.provide(MemoryPorts.cloud))

const byResource = (samples) =>
  Object.fromEntries(
    Object.entries(samples).map(([labels, value]) => [/vpcs|disks/.exec(labels)?.[0] ?? "account", value]),
  )

it.scoped("a quota that cannot be read is stale, keeps its last figures, and is never zero", () =>
  Effect.gen(function* () {
    const cloud = { open: refused, vpcs: Effect.succeed({ limit: 5, usage: 2 }), disks: refused }
    yield* applyPlatform(yield* World)
    const read = yield* started(Layer.provide(QuotaExporter.layer(), cloudOf(cloud)))
    const next = (changes, time = "6 minutes") =>
      Effect.gen(function* () {
        Object.assign(cloud, changes)
        yield* TestClock.adjust(time)
        return [byResource(yield* read("infra_quota_usage")), byResource(yield* read("infra_quota_stale"))]
      })
    expect(yield* next({})).toEqual([{}, { account: 1 }])
    expect(yield* next({ open: Effect.void })).toEqual([{ vpcs: 2 }, { vpcs: 0, disks: 1 }])
    expect(yield* next({ vpcs: Effect.never, disks: Effect.succeed({ limit: 9, usage: 1 }) }, "9 minutes")).toEqual([
      { vpcs: 2, disks: 1 },
      { vpcs: 1, disks: 0 },
    ])
    expect(yield* next({ open: refused }, "9 minutes")).toEqual([
      { vpcs: 2, disks: 1 },
      { vpcs: 1, disks: 1 },
    ])
    yield* (yield* World).delete(Account, examples.account.metadata)
    expect(yield* next({})).toEqual([{}, {}])
  }).pipe(Effect.provide(World.layer)),
)

it.scoped("the infra exporter follows objects from their creation to a deletion that hangs", () =>
  Effect.gen(function* () {
    const world = yield* World
    const read = yield* started(InfraExporter.layer({ interval: "1 minute" }))
    yield* world.start(Controllers.all, MemoryPorts.layer)
    yield* after(applyCluster({})(world))
    expect(yield* read("infra_object_ready")).toMatchObject({ "Cluster default orders Normal Ready": 1 })
    expect(yield* read("infra_object_time_to_ready_seconds_count")).toMatchObject({ Cluster: 1, Network: 1 })
    expect(yield* read("infra_cluster_backup_age_seconds")).toEqual({})

    yield* after(backUp())
    const age = Effect.map(read("infra_cluster_backup_age_seconds"), (found) => found["default orders false"])
    const before = yield* age
    yield* remove(Network, "shop")
    yield* TestClock.adjust("1 hour")
    expect(yield* age).toBe(before + 3600)
    expect((yield* read("infra_object_deleting_seconds"))["Network default shop"]).toBeCloseTo(3600, -1)
    expect(yield* read("infra_object_ready")).toMatchObject({ "Network default shop Deleting InUse": 0 })
    expect(yield* read("infra_object_time_to_ready_seconds_count")).toMatchObject({ Cluster: 1, Backup: 1 })
    expect((yield* read("infra_api_requests_total"))["Cluster 200"]).toBeGreaterThan(60)

    yield* after(remove(Backup, "nightly"), remove(Cluster, "orders"))
    expect([yield* read("infra_object_deleting_seconds"), yield* read("infra_cluster_backup_age_seconds")]).toEqual([
      {},
      {},
    ])
  }).pipe(Effect.provide(World.layer)),
)
