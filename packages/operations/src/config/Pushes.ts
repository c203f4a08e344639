import { createHmac, hash } from "node:crypto"
import type { IncomingHttpHeaders, IncomingMessage } from "node:http"
import { isConflict, Kube, type Metrics, Rbac, Secret, secretValue } from "@infra/core"
import { Instruments } from "@infra/core/internal"
import { Effect, Option, Schema, type Scope } from "effect"
import * as Body from "../http/Body.js"
import * as Limiter from "../http/Limiter.js"
import { notFound, Refusal } from "../http/Refusal.js"
import * as Server from "../http/Server.js"
import { ConfigSource } from "./ConfigSource.js"

// GitHub's and GitLab's push webhooks. A push only says that it is time to look: what is served always comes from git.

export const permissions: ReadonlyArray<Rbac.Permission> = [Rbac.allow(ConfigSource, ["patch"])]

/** The digests of the latest pushes, newest first. Every replica sees them there, also after a restart. */
const annotation = "cloud.pingcap.com/pushes"
const remembered = 200

/** The same for a source that is not there, so that strangers learn no names. */
const unverified = new Refusal({ code: 401, reason: "Unauthorized", message: "the signature or token is wrong" })

const replayed = new Refusal({ code: 409, reason: "Replayed", message: "this push has been delivered before" })

/** Nothing of the cause is told to the internet. */
const unavailable = new Refusal({ code: 503, reason: "ServiceUnavailable", message: "try again later" })

const isVerified = (headers: IncomingHttpHeaders, body: Buffer, secret: string): boolean =>
  Server.isSameSecret(
    headers["x-hub-signature-256"],
    `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
  ) || Server.isSameSecret(headers["x-gitlab-token"], secret)

const decodeEvent = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ ref: Schema.optional(Schema.String) })))

/** GitHub's default is a form. The content type is not signed, so the body itself must tell. */
const eventOf = (body: Buffer) => {
  const text = body.toString()
  return Option.getOrUndefined(
    decodeEvent(text.startsWith("payload=") ? new URLSearchParams(text).get("payload") : text),
  )
}

const note = (name: string, digest: string) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const source = yield* kube.live.get(ConfigSource, { name })
    if (!source) return yield* unverified
    const seen = source.metadata.annotations?.[annotation]?.split(",") ?? []
    if (seen.includes(digest)) return yield* replayed
    const pushes = [digest, ...seen].slice(0, remembered).join(",")
    yield* kube.patch(ConfigSource, source, { metadata: { annotations: { [annotation]: pushes } } })
  }).pipe(Effect.retry({ while: isConflict, times: 5 }))

const receive = Effect.fnUntraced(function* (request: IncomingMessage, namespace: string) {
  const name = request.method === "POST" && /^\/sources\/([-.a-z0-9]{1,63})\/webhook$/.exec(request.url ?? "")?.[1]
  if (!name) return yield* notFound("only POST /sources/NAME/webhook is served")
  const [kube, body] = [yield* Kube, yield* Body.read(request, 5)]
  const { webhookSecretRef: ref, branch } = (yield* kube.get(ConfigSource, { name }))?.spec ?? {}
  const secret = ref && secretValue(yield* kube.live.get(Secret, { namespace, name: ref.name }), "token")?.trim()
  if (!secret || !isVerified(request.headers, body, secret)) return yield* unverified
  const event = eventOf(body)
  if (!event) return yield* new Refusal({ code: 400, reason: "BadRequest", message: "the body is not a JSON object" })
  if (event.ref !== `refs/heads/${branch}`) return "Ignored"
  yield* note(name, hash("sha256", body).slice(0, 16))
  return "Accepted"
})

export const make = (namespace: string): Effect.Effect<Server.Handler<Kube>, never, Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const total = yield* Instruments.counter({
      name: "infra_config_pushes_total",
      help: "Webhook deliveries, by what became of them.",
      labelNames: ["result"],
    })
    const limit = Limiter.make(10, "deliveries")
    // Anybody can send a body, and each is held whole until it has been verified.
    const places = yield* Effect.makeSemaphore(16)
    return (request, response) =>
      limit(Server.addressOf(request)).pipe(
        Effect.zipRight(places.withPermits(1)(receive(request, namespace))),
        Effect.catchAll((error) =>
          error instanceof Refusal
            ? error
            : Effect.zipRight(Effect.logWarning(`A push was lost: ${error.message}`), unavailable),
        ),
        Effect.tapError(({ reason }) => Effect.sync(() => total.inc({ result: reason }))),
        Effect.map((result) => {
          total.inc({ result })
          return void response
            .writeHead(result === "Accepted" ? 202 : 200, { "content-type": "text/plain" })
            .end(`${result}\n`)
        }),
      )
  })
