import { createServer } from "node:https"
import { ConfigMap, Listener, Namespace } from "@infra/core"
import { configurationsOf, type KeyPair } from "@infra/webhooks"
import { Array as Arrays, Effect, Schema } from "effect"
import * as Manifests from "../../packages/sandbox/src/kubernetes/Manifests.js"
import * as Webhooks from "../../packages/sandbox/src/kubernetes/Webhooks.js"
import { loopback } from "../../packages/sandbox/src/system/Sockets.js"
import { finalizer } from "../controller/Parent.js"
import type { Server } from "../harness/Server.js"
import { BenchError, type Failure, insist } from "../harness/Suite.js"
import { routes } from "./Rules.js"

/** A request that kube-apiserver made of a webhook, and what the answer must be. */
export interface Review {
  readonly path: string
  readonly headers: Readonly<Record<string, string | Array<string> | undefined>>
  readonly body: Buffer
  readonly uid: string
  /** The field that must be refused, if any. */
  readonly fault: string | undefined
}

type Received = Omit<Review, "fault">

const tenants = 20
const parents = 100
const namespaceOf = (index: number) => `tenant-${index % tenants}`

/** Each tenant has a registry of its own, so an answer is right only after the right look-up. */
const registryOf = (index: number) => `registry.example.com/${namespaceOf(index)}/`

const createTenant = ({ kube }: Server, index: number) => {
  const namespace = { name: namespaceOf(index) }
  const metadata = { namespace: namespace.name, name: "policy" }
  return Effect.zipRight(
    kube.api.create(Namespace, namespace, { metadata: namespace }),
    kube.create(ConfigMap, { metadata, data: { registry: registryOf(index), maxReplicas: "10" } }),
  )
}

const collectionOf = (index: number) => `/apis/bench.example.com/v1/namespaces/${namespaceOf(index)}/parents`

const manifestOf = (index: number, spec: object = {}) => ({
  apiVersion: "bench.example.com/v1",
  kind: "Parent",
  metadata: { name: `parent-${index}`, labels: { team: `team-${index % 50}` } },
  spec: { image: `${registryOf(index)}app:1.0`, replicas: 1 + (index % 5), message: `Hello, ${index}`, ...spec },
})

const ready = { type: "Ready", status: "True", reason: "Ready", message: "Up to date", observedGeneration: 1 }

/** Edits by turns, of which three in ten break a rule. */
const editOf = (index: number): { readonly spec: object; readonly fault?: string } => {
  if (index % 10 === 0) return { spec: { image: `${registryOf(index + 1)}app:1.1` }, fault: "spec.image" }
  return index % 10 < 3 ? { spec: { replicas: 11 }, fault: "spec.replicas" } : { spec: { replicas: 10 } }
}

/** A user applies a Parent, its controller adds a finalizer and a status, and the user edits it: three reviews. */
const lifeOf = (server: Server, index: number, received: Array<Received>) =>
  Effect.gen(function* () {
    const write = (type: "apply" | "merge", suffix: string, body: object) =>
      Effect.flatMap(
        server.send(`${collectionOf(index)}/parent-${index}${suffix}`, {
          method: "PATCH",
          headers: { "content-type": `application/${type === "apply" ? "apply-patch+yaml" : "merge-patch+json"}` },
          body: JSON.stringify(body),
        }),
        (reply) => insist(reply.status < 300, `a write was refused: ${reply.body}`),
      )
    /** The server asks again if its first try was on a stale copy, so the last review is the one that counted. */
    const reviewOf = (written: Effect.Effect<void, Failure>, fault?: string) =>
      Effect.gen(function* () {
        received.length = 0
        yield* written
        const review = received.at(-1)
        return review ? { ...review, fault } : yield* new BenchError({ message: "a write was not reviewed" })
      })
    const conditions = [{ ...ready, lastTransitionTime: "2030-01-01T00:00:00Z" }]
    const status = { observedGeneration: 1, configMap: `parent-${index}`, conditions }
    const { spec, fault } = editOf(index)
    const created = yield* reviewOf(write("apply", "?fieldManager=kubectl", manifestOf(index)))
    const held = yield* reviewOf(write("merge", "?fieldManager=controller", { metadata: { finalizers: [finalizer] } }))
    yield* write("merge", "/status?fieldManager=controller", { status })
    const edited = yield* reviewOf(write("apply", "?fieldManager=kubectl", manifestOf(index, spec)), fault)
    return [created, held, edited]
  })

const uidIn = Schema.decodeSync(Schema.parseJson(Schema.Struct({ request: Schema.Struct({ uid: Schema.String }) })))

/** Has the server call a webhook that allows everything, and gives the list to which its requests are added. */
const intercept = (server: Server, pair: KeyPair) =>
  Effect.gen(function* () {
    const received: Array<Received> = []
    const recorder = createServer(pair, async (request, response) => {
      const body = Buffer.concat(await request.toArray())
      const { uid } = uidIn(body.toString()).request
      received.push({ path: request.url ?? "", headers: request.headers, body, uid })
      const answer = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, allowed: true } }
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer))
    })
    const port = yield* Listener.listen(recorder, { host: loopback, port: 0 })
    const caBundle = Buffer.from(server.authority.cert).toString("base64")
    const clientConfig = (path: string) => ({ url: `https://${loopback}:${port}${path}`, caBundle })
    const configurations = configurationsOf(routes, { name: "recorder", clientConfig })
    yield* Manifests.apply(server, configurations as Array<Manifests.Manifest>)
    yield* Webhooks.inForce(server, { types: ["validating"], collection: collectionOf(0), object: manifestOf(0) })
    return received
  })

/** Stores the tenants' policies, and records what the real server sends as Parents live. One in ten must be denied. */
export const record = (server: Server, pair: KeyPair): Effect.Effect<ReadonlyArray<Review>, Failure> =>
  Effect.gen(function* () {
    yield* Effect.forEach(Arrays.range(0, tenants - 1), (index) => createTenant(server, index))
    const received = yield* intercept(server, pair)
    return (yield* Effect.forEach(Arrays.range(0, parents - 1), (index) => lifeOf(server, index, received))).flat()
  }).pipe(Effect.scoped)
