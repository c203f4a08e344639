import { Clock, Effect, Redacted } from "effect"
import { type Component, components } from "../../../api/Cluster.js"
import { secretValue } from "../../../kube/Builtin.js"
import { type StringMap, timestamp } from "../../../kube/Meta.js"
import type { Instance } from "../../../ports/database/Instance.js"
import type { Owner } from "../../../ports/Owner.js"
import type { OwnSecret } from "../Kinds.js"
import {
  certificateNameOf,
  dnsNameOf,
  namespaceOf,
  secretNames,
  serviceNameOf,
  setNameOf,
  tidbName,
} from "../Layout.js"
import type { Loaded } from "../nodes/Shape.js"
import type { Scene, Task } from "../Scene.js"
import * as Certificates from "./Certificates.js"
import { findSecret, storeSecret } from "./Store.js"
import { contentOf, day, expiryOf, periodOf, renewalOf, terms } from "./Terms.js"

export interface Tls {
  /** The running cluster, as its client certificate reaches it. */
  readonly instance: Instance
  /** What a component that started now would read once, and then keep until it is restarted. */
  readonly loadedBy: (component: Component) => Loaded
}

/** Two maintenance windows, in which running nodes come to trust a new CA before it signs anything for them. */
const introduction = 14 * day

/** A leaf waits for a new CA to be introduced, unless it would come too close to its own end. */
const leafRenewalOf = (leaf: OwnSecret | undefined, authority: OwnSecret): number => {
  const introduced = expiryOf(authority) - terms.authority.life * day + introduction
  return Math.max(renewalOf(leaf, terms.leaf), Math.min(introduced, expiryOf(leaf) - 2 * introduction))
}

const leavesOf = ({ owner, site, region, dialect }: Scene): ReadonlyMap<string, Certificates.Purpose> => {
  const inCluster = (name: string) =>
    ["", `.${namespaceOf(owner)}`, `.${namespaceOf(owner)}.svc`].map((end) => name + end)
  const ofSet = (set: string) => [...[set, `${set}-peer`, `*.${set}-peer`].flatMap(inCluster), "127.0.0.1", "::1"]
  const outside = dialect
    ? [dnsNameOf(owner, site.owner), ...dialect.loadBalancerNames(region)]
    : inCluster(serviceNameOf("private"))
  return new Map<string, Certificates.Purpose>([
    [secretNames.server, { hosts: [...outside, ...inCluster(setNameOf("tidb"))], client: false }],
    [secretNames.client, { hosts: [], client: true }],
    ...components.map((one) => [certificateNameOf(one), { hosts: ofSet(setNameOf(one)), client: true }] as const),
  ])
}

const issuerOf = ({ owner }: { readonly owner: Owner }, authority: OwnSecret | undefined) =>
  Certificates.issuer(namespaceOf(owner), secretValue(authority, "tls.key"))

/** Renewed with the key that it has, so that clients with the old certificate go on working. */
const ensureAuthority = Effect.fnUntraced(function* (scene: Scene, now: number) {
  const stored = yield* findSecret(scene, secretNames.authority)
  if (stored && now < renewalOf(stored, terms.authority)) return stored
  const period = periodOf(terms.authority, now)
  const pair = yield* Certificates.authority(period, issuerOf(scene, stored))
  return yield* storeSecret(scene, secretNames.authority, stored, contentOf(pair, period.notAfter))
})

/** A CA for the Cluster, and certificates from it for each component, for MySQL clients and for ourselves. */
export const ensureTls: (scene: Scene) => Task<Tls> = Effect.fnUntraced(function* (scene) {
  const now = yield* Clock.currentTimeMillis
  const authority = yield* ensureAuthority(scene, now)
  const current = secretValue(authority, "tls.crt") ?? ""
  const issuer = yield* Effect.cached(Effect.sync(() => issuerOf(scene, authority)))
  const purposes = leavesOf(scene)
  const secrets = new Map<string, OwnSecret | undefined>()
  for (const name of purposes.keys()) secrets.set(name, yield* findSecret(scene, name))

  // An earlier CA stays trusted for as long as something that it signed is in use.
  const signers = [...secrets.values()].flatMap((secret) => secretValue(secret, "issuer.crt") ?? [])
  const ca = [...new Set([current, ...signers])].join("")
  for (const [name, purpose] of purposes) {
    const stored = secrets.get(name)
    if (now >= leafRenewalOf(stored, authority)) {
      const period = periodOf(terms.leaf, now)
      const pair = yield* Certificates.leaf({ name, ...period, ...purpose }, yield* issuer)
      const content = contentOf(pair, period.notAfter, { "ca.crt": ca, "issuer.crt": current })
      secrets.set(name, yield* storeSecret(scene, name, stored, content))
      if (stored)
        yield* scene.run.event({ reason: "CertificateRenewed", message: `Renewed the certificate in ${name}` })
    } else if (secretValue(stored, "ca.crt") !== ca) {
      yield* storeSecret(scene, name, stored, { values: { "ca.crt": ca } })
    }
  }
  const leafRenewals = [...secrets.values()].map((leaf) => leafRenewalOf(leaf, authority))
  const due = Math.min(renewalOf(authority, terms.authority), ...leafRenewals)
  yield* scene.run.report({ renewalDue: timestamp(due) })
  yield* scene.run.recheck(due - now)

  const client = secrets.get(secretNames.client)
  const tls = {
    ca,
    cert: secretValue(client, "tls.crt") ?? "",
    key: Redacted.make(secretValue(client, "tls.key") ?? ""),
  }
  return {
    instance: { plane: scene.plane, namespace: namespaceOf(scene.owner), name: tidbName, tls },
    // Components read their own certificate anew for each connection, but not their CA, nor TiDB the one for MySQL.
    loadedBy: (component) => {
      const read = component === "tidb" ? [authority, secrets.get(secretNames.server)] : [authority]
      const expiries = read.map(expiryOf)
      return { id: [authority.metadata.uid, ...expiries].join("/"), expiresAt: Math.min(...expiries) }
    },
  }
})

/** A certificate for something that joins a Cluster, and is not one of its components. */
export interface Guest {
  readonly name: string
  readonly hosts: ReadonlyArray<string>
  /** The Cluster, and two of its Secrets. */
  readonly owner: Owner
  readonly authority: OwnSecret
  readonly client: OwnSecret
  /** The guest's own Secret. */
  readonly stored: OwnSecret | undefined
}

/** What to write to a guest's Secret now, if anything, and when to look again. */
export const guestCertificate: (
  guest: Guest,
  now: number,
) => Effect.Effect<{
  readonly content?: { readonly values: StringMap; readonly annotations?: StringMap }
  readonly renewalDue: number
}> = Effect.fnUntraced(function* (guest, now) {
  const { name, hosts, authority, client, stored } = guest
  const [ca = "", current = ""] = [secretValue(client, "ca.crt"), secretValue(authority, "tls.crt")]
  // An earlier CA is trusted only while the Cluster's own certificates need it, so a guest moves on when they do.
  const isLeftBehind = secretValue(stored, "issuer.crt") !== current && secretValue(client, "issuer.crt") === current
  const renewalDue = leafRenewalOf(stored, authority)
  if (now < renewalDue && !isLeftBehind)
    return secretValue(stored, "ca.crt") === ca ? { renewalDue } : { renewalDue, content: { values: { "ca.crt": ca } } }
  const period = periodOf(terms.leaf, now)
  const pair = yield* Certificates.leaf({ name, hosts, client: true, ...period }, issuerOf(guest, authority))
  return {
    content: contentOf(pair, period.notAfter, { "ca.crt": ca, "issuer.crt": current }),
    renewalDue: period.notAfter.getTime() - terms.leaf.renewAt * day,
  }
})

/** Changes when running nodes must be restarted to trust the CA. */
export const editionOf = (authority: OwnSecret): string => `${authority.metadata.uid}/${expiryOf(authority)}`
