/** The ports that one start of a container has open, and the readiness that follows from them. */

import type * as net from "node:net"
import type { StringMap } from "@infra/core/kube"
import { Effect } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import { portAnnotation } from "./Kubelet.js"
import * as Listeners from "./Listeners.js"
import type { Process, ServerTls } from "./Process.js"

interface Ports extends Pick<Process, "listen" | "accept" | "publish"> {
  readonly isReady: () => boolean
}

/** With the pod's `own` address, each port is opened there under its real number. `changed` hears of each change. */
export const make = (
  container: Container,
  own: string | undefined,
  changed: (ready: boolean, annotations: StringMap) => Effect.Effect<void>,
): Ports => {
  const listeners = new Set<Listeners.Listener>()
  let published: { readonly ports: ReadonlyArray<number>; readonly ready: boolean } | undefined
  const isReady = () => published?.ready ?? Listeners.satisfy([...listeners], container)

  const open = Effect.fnUntraced(function* (address: string, server: net.Server, tls?: ServerTls) {
    const listener = { ...(yield* Listeners.bind(server, address, own)), tls }
    const name = portAnnotation(listener.containerPort)
    const withdraw = Effect.suspend(() =>
      listeners.delete(listener) ? changed(isReady(), { [name]: "" }) : Effect.void,
    )
    listeners.add(listener)
    yield* Effect.acquireRelease(changed(isReady(), { [name]: `${listener.port}` }), () => withdraw)
    return {
      close: Effect.zipRight(
        Effect.sync(() => server.close()),
        withdraw,
      ),
    }
  })

  return {
    isReady,
    accept: (address, server) => open(address, server),
    listen: (address, tls, answer) =>
      Effect.flatMap(Listeners.serverOf(tls, answer), (server) => Effect.asVoid(open(address, server, tls))),
    publish: (ports, ready) =>
      Effect.suspend(() => {
        const before = published
        if (before?.ready === ready && before.ports.join() === ports.join()) return Effect.void
        published = { ports, ready }
        const entries = [...(before?.ports ?? []), ...ports].map(
          (port) => [portAnnotation(port), ports.includes(port) ? `${port}` : ""] as const,
        )
        return changed(ready, Object.fromEntries(entries))
      }),
  }
}
