import { Stalled } from "@infra/core"
import { Jobs } from "@infra/core/internal"
import { Effect } from "effect"
import type { Keyspace } from "../api/Keyspace.js"
import type { Home, Task } from "../pools/Home.js"
import * as Br from "./Br.js"

/** Stored archives depend on this form. */
const copyOf = ({ metadata: { name }, spec: { claim } }: Keyspace): Br.Copy => ({
  name: `archive-${name}`,
  folder: `archives/${claim?.namespace}/${claim?.name}/${name}`,
  remedy: `To try again, delete the data plane's Backup archive-${name} and its files`,
})

export const uriOf = (home: Home, keyspace: Keyspace): Task<string> =>
  Effect.map(Jobs.storeOf(home.target.site), (store) => store.uriOf(Br.prefixOf(home, copyOf(keyspace))))

/** Succeeds when the bucket itself shows a whole archive. */
export const write = (home: Home, keyspace: Keyspace): Task =>
  Effect.gen(function* () {
    const copy = copyOf(keyspace)
    yield* Br.backUp(home, copy, keyspace.metadata.name)
    if (yield* (yield* Jobs.storeOf(home.target.site)).has(Br.prefixOf(home, copy), Jobs.manifest)) return
    return yield* new Stalled({
      reason: "ArchiveIncomplete",
      message: `BR has ended, and its ${Jobs.manifest} is missing. ${copy.remedy}`,
    })
  })

export const finish = (home: Home, keyspace: Keyspace): Task => Br.stop(home, copyOf(keyspace))

export const abandon = (home: Home, keyspace: Keyspace): Task => Br.erase(home, copyOf(keyspace))
