import type { IncomingMessage, ServerResponse } from "node:http"
import * as https from "node:https"
import { pipeline } from "node:stream"
import type { Ref } from "@infra/core/kube"
import { Clock, Effect, Schema, type Scope } from "effect"
import type { ApiServer, Identity } from "../kubernetes/ApiServer.js"
import * as KubeconfigFile from "../kubernetes/KubeconfigFile.js"
import * as Time from "../kubernetes/Time.js"
import type { SandboxError } from "../SandboxError.js"
import * as Http from "../system/Http.js"
import { Shoot } from "./Kinds.js"

type ClusterOf = (shoot: Shoot) => Identity | undefined

const subresourcePath =
  /^\/apis\/core\.gardener\.cloud\/v1beta1\/namespaces\/([^/]+)\/shoots\/([^/]+)\/adminkubeconfig(\?|$)/

const KubeconfigRequest = Schema.Struct({
  apiVersion: Schema.Literal("authentication.gardener.cloud/v1alpha1"),
  kind: Schema.Literal("AdminKubeconfigRequest"),
  spec: Schema.optional(Schema.Struct({ expirationSeconds: Schema.optional(Schema.Int) })),
})
const Review = Schema.Struct({ status: Schema.Struct({ allowed: Schema.Boolean }) })

const failure = (code: number, reason: string, message: string): Http.Reply =>
  Http.json(code, { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message })

/** Asks the garden, as the caller, whether the caller may. Gives the refusal, if any. */
const authorize = (garden: ApiServer, request: IncomingMessage, ref: Ref) =>
  Effect.gen(function* () {
    const resourceAttributes = {
      ...ref,
      verb: "create",
      group: Shoot.group,
      resource: Shoot.plural,
      subresource: "adminkubeconfig",
    }
    const reply = yield* garden.send("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {
      method: "POST",
      headers: { authorization: request.headers.authorization ?? "" },
      body: JSON.stringify({ spec: { resourceAttributes } }),
    })
    if (reply.status !== 201) return reply
    const { status } = yield* Http.decode(Review, reply.body)
    return status.allowed ? undefined : failure(403, "Forbidden", "the caller cannot create shoots/adminkubeconfig")
  })

const issue = (garden: ApiServer, clusterOf: ClusterOf, ref: Ref, body: Buffer) =>
  Effect.gen(function* () {
    const asked = yield* Effect.either(Http.decode(KubeconfigRequest, body))
    if (asked._tag === "Left") return failure(400, "BadRequest", "the body is not an AdminKubeconfigRequest")
    const seconds = Math.min(asked.right.spec?.expirationSeconds ?? 3600, 24 * 3600)
    if (seconds < 600) return failure(422, "Invalid", "spec.expirationSeconds: may not be less than 10 minutes")
    const shoot = yield* garden.kube.live.get(Shoot, ref)
    if (!shoot) return failure(404, "NotFound", `shoots.core.gardener.cloud "${ref.name}" not found`)
    const cluster = clusterOf(shoot)
    if (!cluster || !shoot.status?.advertisedAddresses?.length) {
      return failure(422, "Invalid", "status.advertisedAddresses: the Shoot has no API server address yet")
    }
    const expiry = (yield* Clock.currentTimeMillis) + seconds * 1000
    const kubeconfig = KubeconfigFile.render({
      contexts: [`${ref.namespace}--${ref.name}-external`, `${ref.namespace}--${ref.name}-internal`],
      url: cluster.url,
      ca: cluster.authority.cert,
      credentials: yield* cluster.authority.client("gardener-admin", "system:masters", new Date(expiry)),
    })
    const status = { kubeconfig: KubeconfigFile.base64(kubeconfig), expirationTimestamp: Time.format(expiry) }
    return Http.json(201, { ...asked.right, metadata: ref, spec: { expirationSeconds: seconds }, status })
  })

/** Streams both ways, so that watches work, and passes on a hang-up from either side. */
const forward = (
  garden: ApiServer,
  agent: https.Agent,
  request: IncomingMessage,
  response: ServerResponse,
): undefined => {
  const { method, url: path, headers } = request
  const upstream = https.request(garden.url, { method, path, headers, agent }, (reply) => {
    response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders()
    pipeline(reply, response, () => {})
  })
  upstream.on("error", () => response.destroy())
  response.on("close", () => response.writableFinished || upstream.destroy())
  request.pipe(upstream)
}

/**
 * Serves the garden's API with the one thing that a CRD can't offer, `shoots/adminkubeconfig`, and gives its URL.
 * Callers must use tokens: a client certificate can't be passed on.
 */
export const serve = (garden: ApiServer, clusterOf: ClusterOf): Effect.Effect<string, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const agent = new https.Agent({ ca: garden.authority.cert, keepAlive: true, timeout: 60_000 })
    yield* Effect.addFinalizer(() => Effect.sync(() => agent.destroy()))
    return yield* Http.serve(
      (request, response) =>
        Effect.gen(function* () {
          const [, namespace, name] = subresourcePath.exec(request.url ?? "") ?? []
          if (request.method !== "POST" || !name) return forward(garden, agent, request, response)
          const body = yield* Http.bodyOf(request)
          const refusal = yield* authorize(garden, request, { namespace, name })
          return refusal ?? (yield* issue(garden, clusterOf, { namespace, name }, body))
        }),
      yield* garden.authority.server,
    )
  })
