import { Clock, Effect } from "effect"
import { secretData } from "../../../kube/Builtin.js"
import type { KubeError } from "../../../kube/Errors.js"
import type { DraftMeta } from "../../../kube/Meta.js"
import type { PlainRun } from "../../../runtime/Controller.js"
import { Waiting } from "../../../runtime/Outcome.js"
import type { Target } from "../../jobs/Target.js"
import { OwnSecret } from "../Kinds.js"
import { secretNames } from "../Layout.js"
import { type Guest, guestCertificate } from "./Tls.js"

/** Keeps a certificate from a Cluster's CA in this Secret, and gives the CA's own. */
export const ensureGuest = (
  { plane, namespace, owner, cluster }: Target,
  metadata: DraftMeta,
  guest: Pick<Guest, "name" | "hosts">,
  run: PlainRun,
): Effect.Effect<OwnSecret, Waiting | KubeError> =>
  Effect.gen(function* () {
    const find = (name: string) => plane.get(OwnSecret, { namespace, name })
    const [authority, client] = [yield* find(secretNames.authority), yield* find(secretNames.client)]
    if (!authority || !client) {
      const message = `Waiting for the certificates of Cluster ${cluster.metadata.name}`
      return yield* new Waiting({ reason: "ClusterNotReady", message })
    }
    const [stored, now] = [yield* plane.get(OwnSecret, metadata), yield* Clock.currentTimeMillis]
    const { content, renewalDue } = yield* guestCertificate({ ...guest, owner, authority, client, stored }, now)
    if (content) {
      const draft = { metadata: { ...metadata, annotations: content.annotations }, data: secretData(content.values) }
      yield* stored ? plane.patch(OwnSecret, stored, draft) : plane.create(OwnSecret, draft)
      if (stored && content.annotations)
        yield* run.event({ reason: "CertificateRenewed", message: "Renewed the nodes' certificate" })
    }
    yield* run.recheck(renewalDue - now)
    return authority
  })
