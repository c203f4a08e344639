import { Tso } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import type { Keyspace } from "../api/Keyspace.js"
import * as Br from "../keyspaces/Br.js"
import type { Home, Task } from "../pools/Home.js"
import { advanceTo } from "./Binding.js"

// A Branch's rows: BR takes a snapshot of the parent's keyspace, and restores it into the new one, which is filled once.

const copyOf = ({ metadata: { name } }: Keyspace): Br.Copy => ({
  name: `branch-${name}`,
  folder: `branches/${name}`,
  remedy: "Raise spec.resetRevision to try again",
})

const isTso = Schema.is(Tso.Tso)

/** Fills a keyspace that is `Preparing`, and gives it as `Seeded`. */
export const seed = (
  home: Home,
  keyspace: Keyspace,
  from: { readonly keyspace: string; readonly time: string | undefined },
): Task<Keyspace> =>
  Effect.gen(function* () {
    const taken = yield* Br.backUp(
      home,
      copyOf(keyspace),
      from.keyspace,
      from.time ? [`--backupts=${Tso.at(Date.parse(from.time))}`] : [],
    )
    yield* Br.restore(home, copyOf(keyspace), keyspace.metadata.name)
    return yield* advanceTo(keyspace, "Seeded", { snapshotTime: isTso(taken) ? Tso.timeOf(taken) : undefined })
  })

/** Succeeds when nothing is left of the copying. */
export const tidy = (home: Home, keyspace: Keyspace): Task => Br.erase(home, copyOf(keyspace))
