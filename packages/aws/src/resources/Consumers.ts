import type { ServiceConfiguration, VpcEndpointConnection } from "@aws-sdk/client-ec2"
import { type CloudCall, CloudError, type PrivateLinkConnection, type PrivateLinkConsumers } from "@infra/core"
import { Effect } from "effect"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { filtered, unlessUnsuccessful } from "./Ec2.js"

/** In lower case, because EC2 and its SDK spell them differently. `pending` comes after acceptance. */
const states: Readonly<Record<string, PrivateLinkConnection["state"]>> = {
  pendingacceptance: "Pending",
  pending: "Accepted",
  partial: "Accepted",
  available: "Accepted",
  rejected: "Rejected",
}

const connectionOf = (connection: VpcEndpointConnection): ReadonlyArray<PrivateLinkConnection> => {
  const { VpcEndpointId: id = "", VpcEndpointOwner: account = "", VpcEndpointState = "" } = connection
  const state = states[VpcEndpointState.toLowerCase()]
  return state ? [{ id, account, state }] : []
}

export const connectionsTo = (
  session: Session,
  region: string,
  id: string,
): CloudCall<ReadonlyArray<PrivateLinkConnection>> =>
  filtered(
    { Name: "service-id", Values: [id] },
    (query) =>
      session
        .ec2(region)
        .read("DescribeVpcEndpointConnections", (client, abort) => client.describeVpcEndpointConnections(query, abort)),
    (page) => page.VpcEndpointConnections?.filter(({ ServiceId }) => ServiceId === id).flatMap(connectionOf),
  )

export const of = (session: Session, region: string, ServiceId: string): PrivateLinkConsumers => {
  const ec2 = session.ec2(region)

  const zoneIdsOf = ({ AvailabilityZoneIds = [], AvailabilityZones: names = [] }: ServiceConfiguration) =>
    AvailabilityZoneIds.length > 0
      ? Effect.succeed(AvailabilityZoneIds)
      : Effect.map(
          ec2.read("DescribeAvailabilityZones", (client, abort) => client.describeAvailabilityZones({}, abort)),
          ({ AvailabilityZones = [] }) =>
            AvailabilityZones.flatMap(({ ZoneName = "", ZoneId }) =>
              ZoneId && names.includes(ZoneName) ? [ZoneId] : [],
            ),
        )

  return {
    describe: Effect.gen(function* () {
      const { ServiceConfigurations } = yield* ec2.read("DescribeVpcEndpointServiceConfigurations", (client, abort) =>
        client.describeVpcEndpointServiceConfigurations({ ServiceIds: [ServiceId] }, abort),
      )
      const service = ServiceConfigurations?.find((candidate) => candidate.ServiceId === ServiceId)
      if (!service?.ServiceName) {
        return yield* new CloudError({ kind: "Unsettled", message: `The endpoint service ${ServiceId} does not show` })
      }
      const connections = yield* connectionsTo(session, region, ServiceId)
      // Sorted, so that an unchanged service makes no change to a status.
      return {
        serviceName: service.ServiceName,
        zones: (yield* zoneIdsOf(service)).toSorted(),
        connections: connections.toSorted((a, b) => (a.id < b.id ? -1 : 1)),
      }
    }),
    accept: (id) =>
      Effect.asVoid(
        ec2.change("AcceptVpcEndpointConnections", (client, abort) =>
          client.acceptVpcEndpointConnections({ ServiceId, VpcEndpointIds: [id] }, abort).then(unlessUnsuccessful),
        ),
      ),
    reject: (id) =>
      ec2
        .change("RejectVpcEndpointConnections", (client, abort) =>
          client.rejectVpcEndpointConnections({ ServiceId, VpcEndpointIds: [id] }, abort).then(unlessUnsuccessful),
        )
        .pipe(tolerate("InvalidVpcEndpoint.NotFound", "InvalidVpcEndpointId.NotFound"), Effect.asVoid),
  }
}
