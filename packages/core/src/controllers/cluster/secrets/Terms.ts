import { type StringMap, timestamp } from "../../../kube/Meta.js"
import type { OwnSecret } from "../Kinds.js"
import type { KeyPair, Request } from "./Certificates.js"

// How long certificates last, and how a Secret holds one.

export const day = 86_400_000

/** In days. Clients have years to pick up a renewed CA, and TiDB has many maintenance windows to restart in. */
export const terms = { authority: { life: 3650, renewAt: 1095 }, leaf: { life: 365, renewAt: 120 } }
type Term = (typeof terms)[keyof typeof terms]

/** Saves parsing each certificate on each run. */
const expiresAnnotation = "cloud.pingcap.com/expires"

/** Zero for a Secret that is missing or lacks a part. */
export const expiryOf = (secret: OwnSecret | undefined): number =>
  (secret?.data?.["tls.crt"] &&
    secret.data["tls.key"] &&
    Date.parse(secret.metadata.annotations?.[expiresAnnotation] ?? "")) ||
  0

export const renewalOf = (secret: OwnSecret | undefined, { renewAt }: Term): number => expiryOf(secret) - renewAt * day

/** In whole days, and from yesterday, for clocks that are behind. */
export const periodOf = ({ life }: Term, now: number): Omit<Request, "name"> => {
  const today = now - (now % day)
  return { notBefore: new Date(today - day), notAfter: new Date(today + life * day) }
}

export const contentOf = (
  { certificate, key }: KeyPair,
  notAfter: Date,
  more: StringMap = {},
): { readonly values: StringMap; readonly annotations: StringMap } => ({
  values: { "tls.crt": certificate, "tls.key": key, ...more },
  annotations: { [expiresAnnotation]: timestamp(notAfter.getTime()) },
})
