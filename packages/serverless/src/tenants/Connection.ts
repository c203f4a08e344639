import { Json, Kind, Kube, Owner, Secret, Stalled, secretData, secretValue, Waiting } from "@infra/core"
import { connectionRef, newPassword, OwnSecret } from "@infra/core/internal"
import { Effect, Redacted } from "effect"
import type { Task } from "../pools/Home.js"
import { type Party, prefixOf, type Scene } from "./Scene.js"

const revisionAnnotation = "serverless.pingcap.com/password-revision"

export interface Credentials {
  readonly user: string
  readonly password: Redacted.Redacted
  /** Changes when we have made another password. It says nothing of what that is. */
  readonly version: string
}

/** Writes the connection Secret. The password is stored here before any database hears of it. */
export const ensureConnection = ({ kind, tenant, owner, home }: Scene): Task<Credentials> =>
  Effect.gen(function* () {
    const [kube, ref] = [yield* Kube, connectionRef(tenant)]
    const existing = (yield* kube.get(OwnSecret, ref)) ?? (yield* kube.get(Secret, ref))
    if (existing && !Owner.owns(owner, existing))
      return yield* new Stalled({
        reason: "ForeignSecret",
        message: `The Secret ${ref.name} exists and is not this ${kind.kind}'s; delete or rename it`,
      })
    const [user, revision] = [`${prefixOf(owner)}.root`, `${tenant.spec.passwordRevision ?? 0}`]
    const kept = existing?.metadata.annotations?.[revisionAnnotation] === revision && secretValue(existing, "password")
    const password = kept || newPassword()
    const { endpoint } = home.pool.status
    const address = endpoint && {
      host: endpoint.host,
      port: `${endpoint.port}`,
      "ca.crt": endpoint.ca,
      ...(endpoint.httpHost && { "http-host": endpoint.httpHost }),
    }
    const draft = {
      metadata: {
        ...ref,
        labels: Owner.labelsOf(owner),
        annotations: { [revisionAnnotation]: revision },
        ownerReferences: [Kind.controllerReference(kind, tenant)],
      },
      type: "servicebinding.io/mysql",
      data: secretData({ type: "mysql", username: user, password, ...address }),
    }
    const stored = !existing
      ? yield* kube.create(OwnSecret, draft)
      : Json.contains(existing, draft)
        ? existing
        : yield* kube.patch(OwnSecret, existing, draft)
    return { user, password: Redacted.make(password), version: `${stored.metadata.uid}/${revision}` }
  })

export const announce = ({ tenant, home: { pool }, run }: Scene): Task =>
  pool.status.endpoint
    ? run.report({ host: pool.status.endpoint.host, binding: { name: connectionRef(tenant).name } })
    : new Waiting({ reason: "NoGateway", message: `Waiting for a Gateway of TiDBPool ${pool.metadata.name}` })

export const withdraw = ({ tenant, owner }: Party): Task =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const secret = yield* kube.live.get(OwnSecret, connectionRef(tenant))
    if (secret && Owner.owns(owner, secret)) yield* kube.delete(OwnSecret, secret)
  })
