import { randomUUID } from "node:crypto"
import type { StringMap } from "@infra/core/kube"
import { Deferred, Effect } from "effect"
import type { Container } from "../src/kubernetes/Containers.js"
import type { Pod } from "../src/kubernetes/Workloads.js"
import { loopbackOf } from "../src/shoot/PodStatus.js"
import * as Ports from "../src/shoot/Ports.js"
import type { Process } from "../src/shoot/Process.js"
import * as Poll from "../src/system/Poll.js"
import { metadataOf } from "./Objects.js"

interface Fixture {
  readonly process: Process
  readonly annotations: Record<string, string>
  readonly log: Array<string>
  readonly isReady: () => boolean
  readonly terminate: Effect.Effect<unknown>
}

/** What the runtime gives a program whose pod has an address of its own, without an API server. */
export const podOf = (
  given: Partial<Container>,
  { volumes = [], scratch = "", env = {} }: Pick<Pod["spec"], "volumes"> & { scratch?: string; env?: StringMap } = {},
): Effect.Effect<Fixture> =>
  Effect.map(Deferred.make<void>(), (terminated) => {
    const container = { name: "main", image: "image", ...given }
    const pod = { metadata: { ...metadataOf("one"), uid: randomUUID() }, spec: { containers: [container], volumes } }
    const [address, annotations, log] = [loopbackOf(pod), {}, [] as string[]]
    const annotate = (more: StringMap) => Effect.sync(() => void Object.assign(annotations, more))
    const { isReady, ...ports } = Ports.make(container, address, (_, more) => annotate(more))
    const unused = () => Effect.die("the pod has no files")
    const process: Process = {
      ...{ pod, container, address, scratch, env, annotate, terminated, ...ports },
      version: "v8.5.5",
      args: container.args ?? [],
      files: { read: unused, write: unused, remove: unused },
      print: (text) => Effect.sync(() => void log.push(...text.split("\n"))),
      annotations: Effect.succeed(annotations),
    }
    return { process, annotations, log, isReady, terminate: Deferred.succeed(terminated, undefined) }
  })

export const eventually = (holds: () => boolean): Effect.Effect<void> =>
  Effect.orDie(Poll.until(Effect.sync(holds), { what: `${holds} did not hold`, limit: "30 seconds" }))
