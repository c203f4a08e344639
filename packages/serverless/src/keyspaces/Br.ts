import { Owner, Stalled } from "@infra/core"
import { Jobs } from "@infra/core/internal"
import { Effect } from "effect"
import type { Home, Task } from "../pools/Home.js"

// BR on one keyspace. Each step finds what the last try left, by its name.

const { Br } = Jobs

/** One use of BR, and its files. */
export interface Copy {
  readonly name: string
  /** Within the Cluster's folder, which is all that TiKV can write to. */
  readonly folder: string
  /** What to do about a failure. */
  readonly remedy: string
}

export const prefixOf = ({ target }: Home, { folder }: Copy): string =>
  `${target.cluster.status.storageAccess?.prefix}/${folder}`

const complete = (
  home: Home,
  copy: Copy,
  kind: typeof Br.BrBackup,
  job: "backup" | "restore",
  spec: object,
  options: ReadonlyArray<string>,
) =>
  Effect.gen(function* () {
    const { target, owner } = home
    const ref = { namespace: target.namespace, name: copy.name }
    const secretName = target.cluster.status.storageAccess?.secretName
    const create = Effect.gen(function* () {
      const block = (yield* Jobs.storeOf(target.site)).blockOf(prefixOf(home, copy))
      const common = {
        ...(yield* Br.specOf(target, { job, secretName, options })),
        ...Br.withSecret(block, secretName),
      }
      return yield* target.plane.create(kind, {
        metadata: { ...ref, labels: Owner.labelsOf(owner) },
        spec: { ...spec, ...common },
      })
    })
    const worker = (yield* target.plane.get(kind, ref)) ?? (yield* create)
    yield* Effect.catchTag(
      Jobs.awaitComplete(home, { kind, worker, secrets: yield* Br.clusterSecretsOf(target) }),
      "Failure",
      ({ reason, message }) => new Stalled({ reason, message: `${message}. ${copy.remedy}` }),
    )
    return worker
  })

/** Gives the snapshot's timestamp, as BR has reported it. */
export const backUp = (
  home: Home,
  copy: Copy,
  keyspace: string,
  options: ReadonlyArray<string> = [],
): Task<unknown> => {
  const spec = { backupMode: "snapshot", backupType: "full", cleanPolicy: "Retain" }
  return Effect.map(
    complete(home, copy, Br.BrBackup, "backup", spec, [`--keyspace-name=${keyspace}`, ...options]),
    ({ status }) => status?.commitTs,
  )
}

/** Accounts are left out. */
export const restore = (home: Home, copy: Copy, keyspace: string): Task =>
  Effect.asVoid(
    complete(home, copy, Br.BrRestore, "restore", { restoreMode: "snapshot" }, [
      `--keyspace-name=${keyspace}`,
      "--with-sys-table=false",
    ]),
  )

/** Succeeds when BR has stopped, however far it got. */
export const stop = ({ target }: Home, { name }: Copy): Task =>
  Effect.forEach([Br.BrRestore, Br.BrBackup], (kind) => Br.remove(target, kind, name), { discard: true })

/** The same, and when its files have gone too. */
export const erase = (home: Home, copy: Copy): Task =>
  Effect.gen(function* () {
    yield* stop(home, copy)
    if (home.target.cluster.status.storageAccess)
      yield* (yield* Jobs.storeOf(home.target.site)).empty(prefixOf(home, copy))
  })
