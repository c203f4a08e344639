import type { ResourceRecordSet } from "@aws-sdk/client-route-53"
import type { CloudResource, Found, Update } from "@infra/core"
import { Array as Arrays, Effect } from "effect"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { absolute, changeRecords, changesOf, deleteRecords, markedTagOf, markerNameOf, markerOf } from "./Route53.js"

const purpose = "dns-record"

interface RecordSpec {
  readonly zone: string
  readonly name: string
  readonly target: string
}

const TTL = 60
const gone = tolerate("NoSuchHostedZone")

const isPlainCname = ({ Type, SetIdentifier }: ResourceRecordSet) => Type === "CNAME" && SetIdentifier === undefined

export const make = (session: Session, { zone, name, target }: RecordSpec): CloudResource => {
  const cname: ResourceRecordSet = { Name: absolute(name), Type: "CNAME", TTL, ResourceRecords: [{ Value: target }] }

  const listFrom = (StartRecordName: string) =>
    session.route53.read("ListResourceRecordSets", (client, abort) =>
      client.listResourceRecordSets({ HostedZoneId: zone, StartRecordName, MaxItems: 20 }, abort),
    )

  const markerIn = (sets: ReadonlyArray<ResourceRecordSet> = []) =>
    sets.find(({ Name, Type }) => Type === "TXT" && absolute(Name) === markerNameOf(name))

  const updates = (sets: ReadonlyArray<ResourceRecordSet>): ReadonlyArray<Update> => {
    const [others, [current]] = Arrays.partition(sets, isPlainCname)
    const leadsThere = absolute(current?.ResourceRecords?.[0]?.Value) === absolute(target)
    if (others.length === 0 && leadsThere && current?.TTL === TTL) return []
    const changes = [...changesOf("DELETE", others), ...changesOf("UPSERT", [cname])]
    return [{ description: `point it at ${target}`, apply: changeRecords(session, zone, changes) }]
  }

  const found = (sets: ReadonlyArray<ResourceRecordSet>, marker: ResourceRecordSet | undefined): Found => ({
    id: name,
    tag: marker && markedTagOf(marker),
    updates: () => Effect.succeed(updates(sets)),
    delete: gone(deleteRecords(session, zone, marker ? [...sets, marker] : sets)),
  })

  const look = Effect.gen(function* () {
    const { ResourceRecordSets = [], IsTruncated } = yield* listFrom(absolute(name))
    const sets = ResourceRecordSets.filter(({ Name }) => absolute(Name) === absolute(name))
    // Calls are scarce here, and the marker sorts right after its record, so one page nearly always has both.
    let marker = markerIn(ResourceRecordSets)
    if (!marker && IsTruncated) marker = markerIn((yield* listFrom(markerNameOf(name))).ResourceRecordSets)
    return marker || sets.length > 0 ? [found(sets, marker)] : []
  })

  return {
    purpose,
    noun: "DNS record",
    wanted: [zone, cname],
    consistencyWindow: session.consistencyWindow,
    uniqueName: true,
    holdsData: false,
    observe: () => Effect.map(gone(look), (records) => records ?? []),
    create: ({ tag }) =>
      Effect.as(changeRecords(session, zone, changesOf("CREATE", [cname, markerOf(name, tag)])), name),
  }
}
