/** moto knows nothing of the connection between an endpoint and a service, so it is kept here. */

import { Effect } from "effect"
import { type Call, listOf } from "../Call.js"
import * as Filters from "../Filters.js"
import type { Moto } from "../Moto.js"
import * as Policy from "../Policy.js"
import { on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"
import { edited, elements, listingOf, replyTo, textOf } from "../Xml.js"

interface Service {
  readonly id: string
  readonly account: string
  readonly region: string
}

interface Connection {
  readonly id: string
  readonly service: Service
  readonly consumer: string
  /** As on the wire. The SDK's enum begins each with a capital, which AWS does not send. */
  state: "pendingAcceptance" | "available" | "rejected" | "deleted"
}

interface Links {
  /** By service name. */
  readonly services: Map<string, Service>
  /** By endpoint id. */
  readonly connections: Map<string, Connection>
}

const isOpen = ({ state }: Connection) => state === "pendingAcceptance" || state === "available"

const unsuccessful = (resourceId: string, code: string, message: string) =>
  elements({ item: elements({ resourceId, error: elements({ code, message }) }) })

const ownerOf = (call: Call, moto: Moto) =>
  Effect.map(
    moto.principalOf(call.accessKey),
    ({ account }) =>
      (service: Service) =>
        service.account === account && service.region === call.region,
  )

const createService = ({ services }: Links) =>
  on(["ec2:CreateVpcEndpointServiceConfiguration"], (call, next, moto) =>
    Effect.gen(function* () {
      const reply = yield* next
      const [id, name] = [textOf(reply.body, "serviceId"), textOf(reply.body, "serviceName")]
      const { account } = yield* moto.principalOf(call.accessKey)
      if (id && name) services.set(name, { id, account, region: call.region })
      return reply
    }),
  )

/** Failures come in a successful reply. */
const deleteServices = ({ services, connections }: Links) =>
  on(["ec2:DeleteVpcEndpointServiceConfigurations"], (call, _, moto) =>
    Effect.gen(function* () {
      const owns = yield* ownerOf(call, moto)
      const remove = Effect.fnUntraced(function* (id: string) {
        const [name, service] = [...services].find(([, each]) => each.id === id && owns(each)) ?? []
        if (!name) return unsuccessful(id, "InvalidVpcEndpointService.NotFound", `The service '${id}' does not exist`)
        if ([...connections.values()].some((each) => each.service === service && isOpen(each))) {
          return unsuccessful(id, "ExistingVpcEndpointConnections", "Service has existing active VPC Endpoint(s)")
        }
        yield* Sdk.ec2(moto.as(call), (ec2) => ec2.deleteVpcEndpointServiceConfigurations({ ServiceIds: [id] }))
        services.delete(name)
        return ""
      })
      return replyTo(call.action, { unsuccessful: (yield* Effect.forEach(listOf(call, "ServiceId"), remove)).join("") })
    }),
  )

const termsOf = ({ id, account, region }: Service, moto: Moto) =>
  Effect.flatMap(moto.enter(account, region), (provider) =>
    Sdk.ec2(provider, async (ec2) => {
      const { AllowedPrincipals = [] } = await ec2.describeVpcEndpointServicePermissions({ ServiceId: id })
      const { ServiceConfigurations } = await ec2.describeVpcEndpointServiceConfigurations({ ServiceIds: [id] })
      return {
        allowed: [account, ...AllowedPrincipals.map(({ Principal = "" }) => Principal)],
        acceptanceRequired: ServiceConfigurations?.[0]?.AcceptanceRequired,
      }
    }),
  )

const withState = (endpoint: string, connection: Connection | undefined) =>
  connection ? endpoint.replace(/<state>\w+/, `<state>${connection.state}`) : endpoint

/** Permissions count only here: a principal that loses them keeps its connections. */
const createEndpoint = ({ services, connections }: Links) =>
  on(["ec2:CreateVpcEndpoint"], (call, next, moto) =>
    Effect.gen(function* () {
      const name = call.params.get("ServiceName") ?? ""
      if (!name.startsWith("com.amazonaws.vpce.")) return yield* next
      const caller = yield* moto.principalOf(call.accessKey)
      const service = services.get(name)
      const terms = service?.region === call.region ? yield* termsOf(service, moto) : undefined
      if (!service || !terms?.allowed.some((principal) => Policy.includes(principal, caller))) {
        const message = `The Vpc Endpoint Service '${name}' does not exist`
        return yield* new Refusal({ code: "InvalidServiceName", message })
      }
      if (call.params.get("VpcEndpointType") !== "Interface") {
        const message = "The endpoint type does not match the available service types ([Interface])."
        return yield* new Refusal({ code: "InvalidParameter", message })
      }
      const reply = yield* next
      const id = textOf(reply.body, "vpcEndpointId")
      if (!id) return reply
      const state = terms.acceptanceRequired ? "pendingAcceptance" : "available"
      connections.set(id, { id, service, consumer: caller.account, state })
      return edited(reply, (xml) => withState(xml, connections.get(id)))
    }),
  )

const describeEndpoints = ({ connections }: Links) =>
  on(["ec2:DescribeVpcEndpoints"], (_, next) =>
    Effect.map(next, (reply) => {
      const { items, withItems } = listingOf(reply)
      return withItems(items.map((item) => withState(item, connections.get(textOf(item, "vpcEndpointId") ?? ""))))
    }),
  )

const deleteEndpoints = ({ connections }: Links) =>
  on(["ec2:DeleteVpcEndpoints"], (call, next, moto) =>
    Effect.zipWith(next, moto.principalOf(call.accessKey), (reply, { account }) => {
      for (const id of reply.status === 200 ? listOf(call, "VpcEndpointId") : []) {
        const connection = connections.get(id)
        if (connection?.consumer === account && connection.service.region === call.region) connection.state = "deleted"
      }
      return reply
    }),
  )

const fields: Filters.Fields<Connection> = {
  "service-id": ({ service }) => [service.id],
  "vpc-endpoint-id": ({ id }) => [id],
  "vpc-endpoint-owner": ({ consumer }) => [consumer],
  "vpc-endpoint-state": ({ state }) => [state],
}

const describeConnections = ({ connections }: Links) =>
  on(["ec2:DescribeVpcEndpointConnections"], (call, _, moto) =>
    Effect.gen(function* () {
      const owns = yield* ownerOf(call, moto)
      const owned = [...connections.values()].filter(({ service }) => owns(service))
      const items = (yield* Filters.apply(call, owned, fields)).map(({ id, service, consumer, state }) => ({
        item: elements({
          serviceId: service.id,
          vpcEndpointId: id,
          vpcEndpointOwner: consumer,
          vpcEndpointState: state,
        }),
      }))
      return replyTo(call.action, { vpcEndpointConnectionSet: items.map(elements).join("") })
    }),
  )

/** Moves open connections to `state`. One that was rejected stays so: its consumer must make a new endpoint. */
const decide = ({ services, connections }: Links, action: string, state: Connection["state"]) =>
  on([`ec2:${action}`], (call, _, moto) =>
    Effect.gen(function* () {
      const owns = yield* ownerOf(call, moto)
      const serviceId = call.params.get("ServiceId")
      const service = [...services.values()].find((each) => each.id === serviceId && owns(each))
      if (!service) {
        const message = `The VpcEndpointService Id '${serviceId}' does not exist`
        return yield* new Refusal({ code: "InvalidVpcEndpointServiceId.NotFound", message })
      }
      const failures = listOf(call, "VpcEndpointId").map((id) => {
        const connection = connections.get(id)
        if (connection?.service !== service) return unsuccessful(id, "InvalidVpcEndpoint.NotFound", "No such endpoint")
        if (!isOpen(connection)) return unsuccessful(id, "InvalidState", `The endpoint is ${connection.state}`)
        connection.state = state
        return ""
      })
      return replyTo(call.action, { unsuccessful: failures.join("") })
    }),
  )

/** PrivateLink: who may connect, acceptance, and services that are in use. */
export const makeRules = (): ReadonlyArray<Rule> => {
  const links: Links = { services: new Map(), connections: new Map() }
  return [
    createService(links),
    deleteServices(links),
    createEndpoint(links),
    describeEndpoints(links),
    deleteEndpoints(links),
    describeConnections(links),
    decide(links, "AcceptVpcEndpointConnections", "available"),
    decide(links, "RejectVpcEndpointConnections", "rejected"),
  ]
}
