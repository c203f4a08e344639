/** Runs the product's own binary for a pod of its image, as a real process. */

import * as fs from "node:fs"
import { constants } from "node:os"
import * as path from "node:path"
import type { Kube } from "@infra/core/kube"
import { Effect, Record as Records } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import { Directory, logOf } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Processes from "../system/Processes.js"
import * as Sockets from "../system/Sockets.js"
import { probedPortOf } from "./Listeners.js"
import type { Process, Program } from "./Process.js"
import * as Projection from "./Projection.js"

/** Gives an effect that prints the whole lines that `file` has gained since it last ran. */
const follow = Effect.fnUntraced(function* (file: string, { print }: Process) {
  const descriptor = yield* Effect.acquireRelease(
    Effect.sync(() => fs.openSync(file, "a+")),
    (opened) => Effect.sync(() => fs.closeSync(opened)),
  )
  let offset = fs.fstatSync(descriptor).size
  return Effect.suspend(() => {
    const gained = Buffer.alloc(Math.max(0, fs.fstatSync(descriptor).size - offset))
    fs.readSync(descriptor, gained, 0, gained.length, offset)
    const end = gained.lastIndexOf("\n")
    offset += end + 1
    return end < 0 ? Effect.void : print(gained.toString("utf8", 0, end))
  })
})

/** A port is dialled only once it is bound at the pod's address, or a stranger on `0.0.0.0` might answer. */
const probe = Effect.fnUntraced(function* ({ address, publish }: Process, container: Container) {
  const ports = yield* Sockets.boundAt(address)
  const [port, httpGet] = [probedPortOf(container), container.readinessProbe?.httpGet]
  const answers = Http.send(`http://${address}:${port}${path.posix.join("/", httpGet?.path ?? "")}`).pipe(
    Effect.timeout("5 seconds"),
    Effect.match({ onSuccess: ({ status }) => status >= 200 && status < 400, onFailure: () => false }),
  )
  const isAsked = httpGet && httpGet.scheme !== "HTTPS"
  const ready = port === undefined || (ports.some((one) => one === port) && (!isAsked || (yield* answers)))
  yield* publish(ports, ready)
  yield* Effect.sleep(ready && ports.length > 0 ? "1 second" : "200 millis")
})

const codeOf = (how: number | string) =>
  typeof how === "number" ? how : 128 + (Object.entries(constants.signals).find(([name]) => name === how)?.[1] ?? 0)

const run = Effect.fnUntraced(function* (shoot: string, script: string, self: Process) {
  const { pod, container, args, env, scratch } = self
  const name = `${shoot}-${pod.metadata.namespace}-${pod.metadata.name}`
  const { relocate, refresh } = yield* Projection.make(pod, container, path.join(scratch, "mounts"))
  const copyLog = yield* follow(logOf(yield* Directory, name), self)
  yield* Effect.addFinalizer(() => Effect.zipRight(copyLog, self.publish([], false)))
  const child = yield* Processes.start({
    name,
    program: process.execPath,
    args: [script, ...args.map(relocate)],
    env: { HOSTNAME: pod.metadata.name, ...Records.map(env, relocate) },
  })
  const chores = [
    Effect.zipRight(self.terminated, child.signal("SIGTERM")),
    Effect.forever(Effect.delay(copyLog, "200 millis")),
    Effect.forever(Effect.delay(refresh, "1 second")),
    Effect.forever(probe(self, container)),
  ]
  yield* Effect.forEach(chores, Effect.forkScoped)
  return codeOf(yield* child.exit)
})

/** `script` is what Node runs as the image's entry point. */
export const program = (shoot: string, script: string): Program<Kube | Directory> => ({
  image: "infra-provider",
  path: "infra-provider",
  takes: ({ command }) => command === undefined,
  hasAddress: true,
  main: (self) => Effect.catchAll(run(shoot, script, self), ({ message }) => Effect.as(self.print(message), 128)),
})
