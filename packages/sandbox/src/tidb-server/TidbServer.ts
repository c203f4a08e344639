/** The stand-in for a `tidb-server` that serves one keyspace. The operator's pods run no program. */

import { Effect, Schedule } from "effect"
import type { Stores } from "../keyspaces/Stores.js"
import type { Usage } from "../keyspaces/Usage.js"
import { SandboxError } from "../SandboxError.js"
import * as Clients from "../shoot/Clients.js"
import * as Flags from "../shoot/Flags.js"
import type { Process, Program } from "../shoot/Process.js"
import * as Options from "./Options.js"
import * as Server from "./Server.js"
import { clusterCredential } from "./StatusPort.js"

const attacher = (process: Process, options: Options.Options, stores: Stores, usage: Usage) =>
  Effect.fnUntraced(function* (keyspace: string) {
    const credential = yield* clusterCredential(process, options)
    const { state } = yield* Effect.firstSuccessOf(
      options.path.split(",").map((address) => Clients.pd(process, address, credential)),
    ).pipe(Effect.retry({ times: 6, schedule: Schedule.spaced("500 millis") }))
    const store = yield* stores.open(state, keyspace)
    return { ...store, onCommand: () => usage.add(state.clusterId, keyspace), onTraffic: store.history.touch }
  })

const main = Effect.fnUntraced(function* (process: Process, stores: Stores, usage: Usage) {
  const flags = Flags.parse(process.args, Options.knownFlags)
  if (flags._tag === "Left") return yield* Effect.as(process.print(flags.left), 2)
  const options = yield* Options.load(flags.right, process)
  if (options.store !== "tikv" || !(options.standby["standby-mode"] || options["keyspace-name"])) {
    return yield* new SandboxError({ message: "the sandbox needs --store=tikv, and --standby or --keyspace-name" })
  }
  return yield* Server.run(process, options, attacher(process, options, stores, usage))
})

export const program = (stores: Stores, usage: Usage): Program<Clients.Needs> => ({
  image: "tidb",
  path: "/tidb-server",
  takes: ({ command, args }) => command !== undefined || args !== undefined,
  hasAddress: true,
  main: (process) =>
    Effect.catchAll(main(process, stores, usage), ({ message }) =>
      Effect.as(process.print(`[FATAL] ["unexpected error"] [error=${JSON.stringify(message)}]`), 1),
    ),
})
