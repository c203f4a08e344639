import { Kube } from "@infra/core"
import { Documents } from "@infra/core/internal"
import { Effect, Redacted } from "effect"
import * as Limiter from "../http/Limiter.js"
import { notFound, Refusal, unavailable } from "../http/Refusal.js"
import * as Server from "../http/Server.js"
import { ConfigSource } from "./ConfigSource.js"
import { digestOf } from "./Revision.js"
import * as Shelf from "./Shelf.js"

const form = new RegExp(`^/sources/([-.a-z0-9]{1,63})${Documents.servicePath}$`)

const unauthorized = new Refusal({ code: 401, reason: "Unauthorized", message: "send the config service's token" })

/** Serves each ConfigSource's last good document. It never waits for git, so every replica can. */
export const make = (namespace: string, token: Redacted.Redacted | undefined): Server.Handler<Kube> => {
  const limit = Limiter.make(50, "requests")
  const served = new Map<string, { readonly digest: string; readonly body: string }>()

  const documentOf = Effect.fnUntraced(function* (name: string) {
    const source = yield* (yield* Kube).get(ConfigSource, { name })
    const known = served.get(name)
    if (known && known.digest === source?.status.digest) return known
    const revision = source && (yield* Shelf.open(source, namespace)).last
    served.delete(name)
    if (!source) return yield* notFound(`there is no ConfigSource ${name}`)
    if (!revision) return yield* unavailable({ message: `ConfigSource ${name} has had no good commit yet` })
    const found = { digest: digestOf(revision), body: JSON.stringify(revision.document) }
    served.set(name, found)
    return found
  })

  return Effect.fnUntraced(function* (request, response) {
    yield* limit(Server.addressOf(request))
    if (token && !Server.isSameSecret(Server.bearerOf(request), Redacted.value(token))) return yield* unauthorized
    const name = request.method === "GET" && form.exec(request.url ?? "")?.[1]
    if (!name) return yield* notFound(`only GET /sources/NAME${Documents.servicePath} is served`)
    const { digest, body } = yield* Effect.mapError(documentOf(name), unavailable)
    const etag = `"${digest}"`
    if (request.headers["if-none-match"] === etag) response.writeHead(304, { etag }).end()
    else response.writeHead(200, { etag, "content-type": "application/json" }).end(body)
  })
}
