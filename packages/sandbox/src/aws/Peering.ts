import { Duration } from "effect"
import type * as Filters from "./Filters.js"
import { elements, escaped } from "./Xml.js"

export interface End {
  readonly account: string
  readonly region: string
  readonly vpc: string
  /** Undefined if there is no such VPC. */
  readonly cidr: string | undefined
}

interface Status {
  readonly code: string
  readonly message: string
  readonly since: number
}

/** A VPC peering connection. */
export interface Peering {
  readonly id: string
  readonly requester: End
  readonly accepter: End
  /** The requester's, which show only in its account and region. */
  readonly tags: ReadonlyArray<readonly [key: string, value: string]>
  /** As the last call left it. */
  status: Status
}

type Viewer = Pick<End, "account" | "region">

/** How long a connection is `initiating-request` or `provisioning`. */
const transitMillis = 300
const expiryMillis = Duration.toMillis("7 days")
const listedMillis = Duration.toMillis("2 hours")

export const isLive = ({ code }: Status): boolean => !["failed", "rejected", "expired", "deleted"].includes(code)

/** The status that time has brought it to. */
export const statusAt = (peering: Peering, now: number): Status => {
  const { code, since } = peering.status
  const after = (millis: number, next: string, message: string) =>
    now < since + millis
      ? peering.status
      : statusAt({ ...peering, status: { code: next, message, since: since + millis } }, now)
  if (code === "initiating-request")
    return after(transitMillis, "pending-acceptance", `Pending Acceptance by ${peering.accepter.account}`)
  if (code === "provisioning") return after(transitMillis, "active", "Active")
  return code === "pending-acceptance" ? after(expiryMillis, "expired", "Expired") : peering.status
}

export const isAt = (end: End, { account, region }: Viewer): boolean => end.account === account && end.region === region

/** The accepter never hears of a request that is still on its way, or has failed. One that has ended is soon forgotten. */
export const isShown = (peering: Peering, viewer: Viewer, now: number): boolean => {
  const status = statusAt(peering, now)
  if (!isLive(status) && now >= status.since + listedMillis) return false
  if (isAt(peering.requester, viewer)) return true
  return isAt(peering.accepter, viewer) && status.code !== "initiating-request" && status.code !== "failed"
}

const tagsFor = (peering: Peering, viewer: Viewer) => (isAt(peering.requester, viewer) ? peering.tags : [])

export const fieldsFor = (viewer: Viewer, now: number): Filters.Fields<Peering> => ({
  "vpc-peering-connection-id": ({ id }) => [id],
  "requester-vpc-info.vpc-id": ({ requester }) => [requester.vpc],
  "requester-vpc-info.owner-id": ({ requester }) => [requester.account],
  "accepter-vpc-info.vpc-id": ({ accepter }) => [accepter.vpc],
  "accepter-vpc-info.owner-id": ({ accepter }) => [accepter.account],
  "status-code": (peering) => [statusAt(peering, now).code],
  "tag-key": (peering) => tagsFor(peering, viewer).map(([key]) => key),
  tag: (peering) => tagsFor(peering, viewer).map(([key, value]) => `${key}=${value}`),
})

const endXml = ({ account, region, vpc }: End, cidrBlock: string | undefined) =>
  elements({ ownerId: escaped(account), region: escaped(region), vpcId: escaped(vpc), cidrBlock })

/** The accepter's range is told only while the connection is active. */
export const xmlOf = (peering: Peering, viewer: Viewer, now: number): string => {
  const { id, requester, accepter } = peering
  const { code, message } = statusAt(peering, now)
  return elements({
    vpcPeeringConnectionId: id,
    requesterVpcInfo: endXml(requester, requester.cidr),
    accepterVpcInfo: endXml(accepter, code === "active" ? accepter.cidr : undefined),
    status: elements({ code, message: escaped(message) }),
    tagSet: tagsFor(peering, viewer)
      .map(([key, value]) => elements({ item: elements({ key: escaped(key), value: escaped(value) }) }))
      .join(""),
  })
}
