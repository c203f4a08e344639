import { Backup, Cloud, Cluster } from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { Clock, Effect, Layer, TestClock } from "effect"
import { current, status, story as storyOn } from "./Running.js"

/** Many hours pass in these tests, and checking the cloud for drift would be most of their work. */
export const layer = Layer.merge(
  MemoryPorts.layer,
  Cloud.layer([MemoryPorts.cloudDriver("aws")], { driftInterval: "1 day" }),
)

export const story = (name, given, body) => storyOn(name, given, body, layer)

export const policy = (fields = {}) => ({ backup: { schedule: "0 */2 * * *", retention: "4h", ...fields } })

export const logged = (fields = {}) => policy({ pointInTime: true, ...fields })

/** A time on the day on which every world begins. */
export const at = (time) => `2030-01-01T${time}:00Z`

/** Lets time pass, with running logs keeping up. */
export const until = (time) =>
  Effect.gen(function* () {
    const left = Effect.map(Clock.currentTimeMillis, (now) => Date.parse(at(time)) - now)
    if ((yield* left) <= 0) throw new Error(`It is past ${time} already`)
    while ((yield* left) > 0) {
      yield* TestClock.adjust(Math.min(yield* left, 25 * 60_000))
      yield* MemoryPorts.flushLogs
    }
    yield* TestClock.adjust("10 seconds")
  })

export const backups = Effect.flatMap(World, (world) => world.list(Backup))

/** A scheduled one by its time of day, or as `log`. */
const shortName = ({ metadata: { name } }) => name.match(/^orders-(?:\d{8}-)?(\d{4}|log)-/)?.[1] ?? name

export const names = Effect.map(backups, (all) => all.map(shortName).sort())

export const backupCalled = (name) => Effect.map(backups, (all) => all.find((backup) => shortName(backup) === name))

export const policyStatus = Effect.map(status, ({ backup }) => backup)

export const conditionOf = (type) => Effect.map(status, ({ conditions }) => conditions.find((c) => c.type === type))

export const verdictOf = (type) => Effect.map(conditionOf(type), (found) => found && `${found.status} ${found.reason}`)

/** The prefixes under `folder`, which is `log` or `backups`, that have files. */
export const foldersOf = (folder) =>
  Effect.map(MemoryPorts.cloudResources, (cloud) => [
    ...new Set([...cloud.keys()].flatMap((id) => id.match(new RegExp(`^[^/]+/([^/]+/${folder}/[^/]+)/`))?.[1] ?? [])),
  ])

/** What the files of the log that goes on from this Backup really hold. */
export const rangeOf = ({ status: { location, log } }) =>
  Effect.map(MemoryPorts.cloudResources, (cloud) => MemoryPorts.logRangeOf(cloud, { ...location, prefix: log.prefix }))

/** Puts the Cluster and its Backups back as a restore of the control plane does: with new uids, and no status. */
export const loseStatus = Effect.gen(function* () {
  const world = yield* World
  for (const [kind, object] of [[Cluster, yield* current], ...(yield* backups).map((backup) => [Backup, backup])]) {
    const { name, labels, annotations, finalizers } = object.metadata
    yield* world.patch(kind, { name }, { metadata: { finalizers: null } })
    yield* world.delete(kind, { name })
    yield* world.apply(kind, { metadata: { name, labels, annotations, finalizers }, spec: object.spec })
  }
})
