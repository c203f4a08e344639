import {
  type Blueprint,
  type CloudAccount,
  type CloudDialect,
  type CloudDriver,
  CloudError,
  type CloudResource,
  type KubeClient,
  type KubeError,
} from "@infra/core"
import { Effect, type Scope } from "effect"
import { type Address, byNames, loadBalancerOf, servers, Thing } from "../Kinds.js"
import { connect } from "./Client.js"

// A stand-in for a cloud, with what Networks and Clusters use of one. It remembers nothing: each call is a request.

const unused = (): never => {
  throw new Error("The fleet has no use for this part of a cloud")
}

const call = <A>(request: Effect.Effect<A, KubeError>) =>
  Effect.mapError(request, (error) =>
    error._tag === "NotLeader" ? error : new CloudError({ kind: "Unavailable", message: error.message }),
  )

const resourceOf = (cloud: KubeClient, purpose: string, wanted: unknown): CloudResource => ({
  purpose,
  noun: purpose,
  wanted,
  uniqueName: true,
  holdsData: false,
  consistencyWindow: "1 minute",
  observe: ({ name }) =>
    Effect.map(call(cloud.live.get(Thing, { name })), (thing) => {
      if (!thing) return []
      const settings = JSON.stringify(wanted)
      const update = { description: "configure it", apply: call(cloud.patch(Thing, thing, { settings })) }
      const updates = () => Effect.succeed(thing.settings === settings ? [] : [update])
      return [{ id: name, tag: thing.tag, updates, delete: call(cloud.delete(Thing, thing)) }]
    }),
  create: ({ name, tag }) =>
    Effect.as(call(cloud.create(Thing, { metadata: { name }, tag, settings: JSON.stringify(wanted) })), name),
})

const accountOf = (cloud: KubeClient): CloudAccount => {
  const find = (name: string) => call(cloud.live.get(Thing, { name }))
  const one =
    (purpose: string) =>
    (spec: unknown): Blueprint<{ readonly id: string }> => ({
      resources: [resourceOf(cloud, purpose, spec)],
      result: (idOf) => ({ id: idOf(purpose) }),
    })
  return {
    principal: "the control plane",
    grantDelay: 0,
    network: one("network"),
    backupStore: (spec) => ({
      resources: ["bucket", "identity"].map((purpose) => resourceOf(cloud, purpose, spec)),
      result: (idOf) => ({ bucket: idOf("bucket"), identity: idOf("identity") }),
    }),
    privateZone: one("dns-zone"),
    dnsRecord: one("dns-record"),
    identityProvider: one("identity-provider"),
    federatedIdentity: one("role"),
    keyedIdentity: one("user"),
    volumeKey: one("volume-key"),
    privateLink: one("private-link"),
    federation: ({ identity, region, tokenFile }) => ({
      audience: "the cloud",
      variables: { IDENTITY: identity, REGION: region, TOKEN_FILE: tokenFile },
    }),
    missingVolumes: ({ ids }) =>
      Effect.map(call(cloud.api.list(Thing, { labels: { [byNames]: ids.join("_") } })), ({ items }) =>
        ids.filter((id) => !items.some(({ metadata }) => metadata.name === id)),
      ),
    findLoadBalancer: ({ service }) => {
      const id = loadBalancerOf(service)
      return Effect.map(
        find(id),
        (thing) => thing && { id, address: `${id}.invalid`, public: thing.settings === "public", ports: [4000] },
      )
    },
    consumersOf: ({ id }) => ({
      describe: Effect.as(find(id), { serviceName: id, zones: ["zone-1"], connections: [] }),
      accept: unused,
      reject: unused,
    }),
    filesOf: unused,
    lending: unused,
    borrowing: unused,
    keysOf: unused,
    loadBalancerRemains: unused,
    peering: unused,
    inventory: unused,
  }
}

const dialect: CloudDialect = {
  loadBalancer: (reach) => ({ reach }),
  refusalIn: () => undefined,
  loadBalancerNames: (region) => [`*.${region}.invalid`],
  storageClass: unused,
  storageScheme: "s3",
  storageBlock: unused,
  encryptedVolumes: (key) => ({ key }),
}

export const driver = (world: Address): Effect.Effect<CloudDriver, never, Scope.Scope> =>
  Effect.map(connect(world, servers.cloud), (cloud) => {
    const account = Effect.succeed(accountOf(cloud))
    return { name: "aws", dialect, open: () => account }
  })
