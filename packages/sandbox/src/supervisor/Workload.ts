import { readFile } from "node:fs/promises"
import * as path from "node:path"
import { Kind, type Ref } from "@infra/core/kube"
import { Effect, Schema, type Scope } from "effect"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import { attempt, SandboxError } from "../SandboxError.js"
import { Directory, logOf, write } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Packages from "../system/Packages.js"
import * as Processes from "../system/Processes.js"
import * as Slots from "../system/Slots.js"
import * as HostPod from "./HostPod.js"

/** One of the chart's Deployments, as a process that keeps its addresses across restarts. Each action may be repeated. */
export interface Workload {
  readonly start: Effect.Effect<void, SandboxError>
  readonly stop: Effect.Effect<void, SandboxError>
  readonly kill: Effect.Effect<void>
}

const Lease = Kind.make({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  schema: Schema.Struct({ spec: Schema.Struct({ holderIdentity: Schema.optional(Schema.String) }) }),
})

/** Nobody need wait out the lease of a process of ours that is known to be dead. Its log says that it was ours. */
const freeLease = ({ kube }: ApiServer, ref: Ref, log: string) =>
  Effect.gen(function* () {
    const lease = yield* kube.live.get(Lease, ref)
    const holder = lease?.spec.holderIdentity
    if (holder && (yield* attempt(`read ${log}`, () => readFile(log))).includes(` as ${holder}`)) {
      yield* kube.delete(Lease, lease)
    }
  }).pipe(Effect.ignoreLogged)

const controlsOf = (
  name: string,
  run: Effect.Effect<Processes.Child, SandboxError, Directory | Scope.Scope>,
  afterDeath: Effect.Effect<void>,
) =>
  Effect.gen(function* () {
    const slots = yield* Slots.make<Processes.Child, Directory>()
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const kill = Effect.zipRight(slots.close(name), afterDeath)
    const start = Effect.gen(function* () {
      const child = slots.get(name)
      if (child && !(yield* child.isRunning)) yield* kill
      yield* slots.ensure(name, run)
    })
    const stop = Effect.suspend(() => {
      const child = slots.get(name)
      return child ? Effect.zipRight(child.signal("SIGTERM"), Effect.asVoid(child.exit)) : Effect.void
    }).pipe(
      Effect.timeoutFail({
        duration: "45 seconds",
        onTimeout: () => new SandboxError({ message: `the ${name} ignored SIGTERM for 45 seconds, and was killed` }),
      }),
      Effect.ensuring(kill),
    )
    return { start: inTurn(start), stop: inTurn(stop), kill: inTurn(kill) }
  })

/** It is not yet started. Each start reads the Deployment anew. It ends with the scope. */
export const make = (
  server: ApiServer,
  name: HostPod.Name,
  whenReady: Effect.Effect<unknown, SandboxError> = Effect.void,
): Effect.Effect<Workload, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const binary = yield* Packages.fileOf("@infra/host", "bin/infra-provider.js")
    const run = Effect.gen(function* () {
      const { args, env, readinessUrl } = yield* HostPod.prepare(server, name)
      const command = { name, program: process.execPath, args: [binary, ...args], env }
      // For whoever runs more like this one.
      yield* write(path.join(layout.run, name, "command.json"), JSON.stringify(command))
      const child = yield* Processes.start(command)
      yield* child.ready(Http.isOk(readinessUrl))
      yield* whenReady
      return child
    })
    return yield* controlsOf(name, run, freeLease(server, HostPod.refOf(name), logOf(layout, name)))
  })
