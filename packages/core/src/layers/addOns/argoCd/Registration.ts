import { Clock, Effect, Schema } from "effect"
import { managed } from "../../../api/Names.js"
import { Secret, secretData, secretValue } from "../../../kube/Builtin.js"
import type { KubeError } from "../../../kube/Errors.js"
import { digest } from "../../../kube/Json.js"
import * as Kind from "../../../kube/Kind.js"
import { Kube, type KubeClient } from "../../../kube/Kube.js"
import { timestamp } from "../../../kube/Meta.js"
import { requestToken } from "../../../kube/Tokens.js"
import type { AddOnTarget } from "../../../ports/AddOns.js"
import type { DataPlaneCall } from "../../../ports/DataPlane.js"
import { labelsOf, nameFor, type Owner, owns } from "../../../ports/Owner.js"
import { Stalled } from "../../../runtime/Outcome.js"

const rbac = "rbac.authorization.k8s.io"
const Anything = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const ServiceAccount = Kind.withLabels(
  Kind.make({ apiVersion: "v1", kind: "ServiceAccount", statusSubresource: false, schema: Kind.NoBody }),
  managed,
)
const Binding = Kind.withLabels(
  Kind.make({
    apiVersion: `${rbac}/v1`,
    kind: "ClusterRoleBinding",
    scope: "Cluster",
    schema: Schema.Struct({ roleRef: Anything, subjects: Schema.optional(Schema.Array(Anything)) }),
  }),
  managed,
)

const account = { namespace: "kube-system", name: "infra-argocd" }
const tokenSeconds = 7 * 24 * 3600

const marks = {
  renewAt: "cloud.pingcap.com/renew-at",
  /** Of all that a token is good for. A ServiceAccount that is made anew voids the old one's tokens. */
  issuedFor: "cloud.pingcap.com/issued-for",
} as const

const refOf = (owner: Owner, namespace: string) => ({ namespace, name: nameFor(owner, "cluster") })

const grant = (plane: KubeClient, owner: Owner) =>
  Effect.zipLeft(
    plane.apply(ServiceAccount, { metadata: { ...account, labels: labelsOf(owner) } }),
    plane.apply(Binding, {
      metadata: { name: account.name, labels: labelsOf(owner) },
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", ...account }],
    }),
  )

/** Keeps Argo CD's cluster Secret for a Shoot, with a token that is renewed at half its life. Gives the server. */
export const register = (target: AddOnTarget, plane: KubeClient, namespace: string): DataPlaneCall<string> =>
  Effect.gen(function* () {
    const { owner } = target.site
    const kube = yield* Kube
    const ref = refOf(owner, namespace)
    const secret = yield* kube.get(Secret, ref)
    if (secret && !owns(owner, secret)) {
      const message = `The Secret ${namespace}/${ref.name} is not this Network's, so it is left alone`
      return yield* new Stalled({ reason: "ForeignResource", message })
    }
    const { server, ca } = yield* target.address
    const { metadata: identity } = yield* grant(plane, owner)
    const issuedFor = digest([server, ca, identity.uid]).slice(0, 16)
    const known = secret?.metadata.annotations ?? {}
    const now = yield* Clock.currentTimeMillis
    let renewAt = Date.parse(known[marks.renewAt] ?? "")
    if (!(now < renewAt && known[marks.issuedFor] === issuedFor && secretValue(secret, "server") === server)) {
      // The server may grant less time than is asked for.
      const { token, expirationTimestamp } = yield* requestToken(plane, account, { expirationSeconds: tokenSeconds })
      renewAt = Math.max((now + expirationTimestamp.getTime()) / 2, now + 60_000)
      const config = { bearerToken: token, tlsClientConfig: { caData: ca && Buffer.from(ca).toString("base64") } }
      yield* kube.apply(Secret, {
        metadata: {
          ...ref,
          labels: { ...labelsOf(owner), "argocd.argoproj.io/secret-type": "cluster" },
          annotations: { [marks.renewAt]: timestamp(renewAt), [marks.issuedFor]: issuedFor },
        },
        data: secretData({ name: ref.name, server, config: JSON.stringify(config) }),
      })
    }
    yield* target.recheck(renewAt - now)
    return server
  })

/** Takes the Shoot out of Argo CD. Given the Shoot, it also voids the tokens that Argo CD has had. */
export const unregister = (owner: Owner, namespace: string, plane?: KubeClient): Effect.Effect<void, KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const secret = yield* kube.live.get(Secret, refOf(owner, namespace))
    if (secret && owns(owner, secret)) yield* kube.delete(Secret, secret)
    if (!plane) return
    const [binding, identity] = [
      yield* plane.live.get(Binding, account),
      yield* plane.live.get(ServiceAccount, account),
    ]
    if (binding) yield* plane.delete(Binding, binding)
    if (identity) yield* plane.delete(ServiceAccount, identity)
  })
