import { Owner, Stalled } from "@infra/core"
import { Jobs, Tso } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import type { Keyspace } from "../api/Keyspace.js"
import type { Home, Task } from "../pools/Home.js"
import { advanceTo } from "./Binding.js"

// A Branch's rows: BR takes a snapshot of the parent's keyspace, and restores it into the new one. The names follow from
// that keyspace, which is filled once, so each step finds what the last try left.

const { Br } = Jobs

const nameOf = ({ metadata }: Keyspace) => `branch-${metadata.name}`

/** Within the Cluster's folder, which is all that TiKV can write to. */
const prefixOf = ({ target }: Home, keyspace: Keyspace) =>
  `${target.cluster.status.storageAccess?.prefix}/branches/${keyspace.metadata.name}`

const complete = (
  home: Home,
  keyspace: Keyspace,
  kind: typeof Br.BrBackup,
  job: "backup" | "restore",
  spec: object,
  options: ReadonlyArray<string>,
) =>
  Effect.gen(function* () {
    const { target, owner } = home
    const ref = { namespace: target.namespace, name: nameOf(keyspace) }
    const secretName = target.cluster.status.storageAccess?.secretName
    const create = Effect.gen(function* () {
      const block = (yield* Jobs.storeOf(target.site)).blockOf(prefixOf(home, keyspace))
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
      ({ reason, message }) => new Stalled({ reason, message: `${message}. Raise spec.resetRevision to try again` }),
    )
    return worker
  })

const isTso = Schema.is(Tso.Tso)

/** Fills a keyspace that is `Preparing`, and gives it as `Seeded`. Accounts are not copied. */
export const seed = (
  home: Home,
  keyspace: Keyspace,
  from: { readonly keyspace: string; readonly time: string | undefined },
): Task<Keyspace> =>
  Effect.gen(function* () {
    const at = from.time ? [`--backupts=${Tso.at(Date.parse(from.time))}`] : []
    const snapshot = { backupMode: "snapshot", backupType: "full", cleanPolicy: "Retain" }
    const { status } = yield* complete(home, keyspace, Br.BrBackup, "backup", snapshot, [
      `--keyspace-name=${from.keyspace}`,
      ...at,
    ])
    const into = [`--keyspace-name=${keyspace.metadata.name}`, "--with-sys-table=false"]
    yield* complete(home, keyspace, Br.BrRestore, "restore", { restoreMode: "snapshot" }, into)
    return yield* advanceTo(keyspace, "Seeded", isTso(status?.commitTs) ? Tso.timeOf(status.commitTs) : undefined)
  })

/** Succeeds when nothing is left of the copying, however far that got. */
export const tidy = (home: Home, keyspace: Keyspace): Task =>
  Effect.gen(function* () {
    for (const kind of [Br.BrRestore, Br.BrBackup]) yield* Br.remove(home.target, kind, nameOf(keyspace))
    if (home.target.cluster.status.storageAccess)
      yield* (yield* Jobs.storeOf(home.target.site)).empty(prefixOf(home, keyspace))
  })
