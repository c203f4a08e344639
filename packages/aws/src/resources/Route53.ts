import type { Change, ResourceRecordSet } from "@aws-sdk/client-route-53"
import type { CloudCall } from "@infra/core"
import { Effect } from "effect"
import { treat } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerKey } from "../Tags.js"

/** Route53 gives names back in lower case, with a final dot. */
export const absolute = (name = ""): string => name.toLowerCase().replace(/\.?$/, ".")

/** Records take no tags, and a CNAME shares its name with nothing, so a TXT record below it names its owner. */
export const markerNameOf = (name: string | undefined): string => `_owner.${absolute(name)}`

const markerStart = `"${ownerKey}=`

export const markerOf = (name: string, tag: string): ResourceRecordSet => ({
  Name: markerNameOf(name),
  Type: "TXT",
  TTL: 300,
  ResourceRecords: [{ Value: `${markerStart}${tag}"` }],
})

/** The owner tag in a marker, and undefined for any other record. */
export const markedTagOf = ({ Name, Type, ResourceRecords }: ResourceRecordSet): string | undefined =>
  Type === "TXT" && Name?.startsWith("_owner.")
    ? ResourceRecords?.find(({ Value }) => Value?.startsWith(markerStart))?.Value?.slice(markerStart.length, -1)
    : undefined

export const changesOf = (Action: Change["Action"], sets: ReadonlyArray<ResourceRecordSet>): Array<Change> =>
  sets.map((ResourceRecordSet) => ({ Action, ResourceRecordSet }))

/** Makes all of the changes or none. */
export const changeRecords = ({ route53 }: Session, HostedZoneId: string, Changes: Array<Change>): CloudCall<void> =>
  Effect.asVoid(
    route53.change("ChangeResourceRecordSets", (client, abort) =>
      client.changeResourceRecordSets({ HostedZoneId, ChangeBatch: { Changes } }, abort),
    ),
  )

/** A deletion repeats every value, so a refusal means that the records have changed since they were read. */
export const deleteRecords = (
  session: Session,
  zone: string,
  sets: ReadonlyArray<ResourceRecordSet>,
): CloudCall<void> =>
  changeRecords(session, zone, changesOf("DELETE", sets)).pipe(treat("InvalidChangeBatch", "Unsettled"))
