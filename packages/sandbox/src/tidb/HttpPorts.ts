/** The listeners behind PD's client port and TiDB's status port. */

import * as http from "node:http"
import * as https from "node:https"
import * as net from "node:net"
import { Kube, Secret, secretValue } from "@infra/core/kube"
import type { Controller } from "@infra/core/runtime"
import { Effect, FiberSet, type Scope } from "effect"
import type { Usage } from "../keyspaces/Usage.js"
import * as Singleton from "../kubernetes/Singleton.js"
import { Pod, secretOf } from "../kubernetes/Workloads.js"
import { attempt } from "../SandboxError.js"
import { setBackend } from "../shoot/Kubelet.js"
import * as Http from "../system/Http.js"
import * as Slots from "../system/Slots.js"
import * as Sockets from "../system/Sockets.js"
import * as HttpApis from "./HttpApis.js"
import { clusterTlsVolume } from "./Members.js"
import type { Address } from "./PdData.js"
import { instanceLabel, pdPort, roleLabels, statusPort } from "./TidbCluster.js"

const servedWith = (usage: Usage) =>
  [
    { role: "pd", port: pdPort, api: HttpApis.pd(usage) },
    { role: "tidb", port: statusPort, api: HttpApis.tidb },
  ] as const

const answer = (api: HttpApis.Api, address: Address, request: http.IncomingMessage) =>
  Http.bodyOf(request).pipe(
    Effect.flatMap((body) => {
      const [path = "", query] = request.url?.split("?") ?? []
      return api(address, {
        method: request.method ?? "",
        path,
        query: new URLSearchParams(query),
        body: body.toString(),
      })
    }),
    Effect.catchAll(({ message }) => Effect.succeed(Http.json(500, message))),
  )

/** A server with what the Secret holds at present, which takes only clients that its `ca.crt` vouches for. */
const secured = Effect.fnUntraced(function* ({ namespace }: Address, name: string, listener: http.RequestListener) {
  const secret = yield* (yield* Kube).live.get(Secret, { namespace, name })
  const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((key) => secretValue(secret, key))
  return yield* attempt(`serve with the Secret ${name}`, () => {
    if (!ca || !cert || !key) throw new Error("it lacks ca.crt, tls.crt or tls.key")
    return https.createServer({ ca, cert, key, requestCert: true, rejectUnauthorized: true }, listener)
  })
})

const open = Effect.fnUntraced(function* (api: HttpApis.Api, address: Address, secret: string | undefined) {
  const fork = yield* FiberSet.makeRuntime<Kube>()
  const listener: http.RequestListener = (request, response) =>
    fork(
      Effect.map(answer(api, address, request), (reply) =>
        response.writeHead(reply.status, reply.headers).end(reply.body),
      ),
    )
  if (!secret) return yield* Sockets.listen(http.createServer(listener))
  const accept = (socket: net.Socket) => {
    socket.on("error", () => socket.destroy())
    secured(address, secret, listener).pipe(
      Effect.tapError(({ message }) => Effect.logWarning(message)),
      Effect.match({ onSuccess: (server) => server.emit("connection", socket), onFailure: () => socket.destroy() }),
      fork,
    )
  }
  return yield* Sockets.listen(net.createServer({ pauseOnConnect: true }, accept))
})

/** Keeps one listener for each cluster's PD pods and one for its TiDB pods, and tells each such pod the port. */
export const controller = (usage: Usage): Effect.Effect<Controller.Controller<Kube>, never, Kube | Scope.Scope> =>
  Effect.map(Slots.make<number, Kube>(), (listeners) => {
    const opened = new Set<string>()
    return Singleton.controller("http-ports", () =>
      Effect.gen(function* () {
        const unused = new Set(opened)
        for (const { role, port, api } of servedWith(usage)) {
          for (const pod of yield* (yield* Kube).list(Pod, { labels: roleLabels(role) })) {
            // A pod that is not scheduled yet is left alone, since a write would race with the scheduler's.
            if (!pod.spec.nodeName) continue
            const address = { namespace: pod.metadata.namespace, instance: pod.metadata.labels?.[instanceLabel] ?? "" }
            const secret = secretOf(pod, clusterTlsVolume(role))
            const key = [address.namespace, address.instance, role, secret].join("/")
            opened.add(key)
            unused.delete(key)
            yield* setBackend(pod, port, yield* listeners.ensure(key, open(api, address, secret)))
          }
        }
        for (const key of unused) {
          yield* listeners.close(key)
          opened.delete(key)
        }
      }),
    )
  })
