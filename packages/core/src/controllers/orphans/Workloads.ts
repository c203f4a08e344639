import { Effect, Either } from "effect"
import { labels, managed } from "../../api/Names.js"
import type { Network } from "../../api/Network.js"
import { Namespace } from "../../kube/Builtin.js"
import type { Kube } from "../../kube/Kube.js"
import { keyOf } from "../../kube/Meta.js"
import { DataPlane } from "../../ports/DataPlane.js"
import type { Installation } from "../../ports/Installation.js"
import { existingParent } from "../Family.js"
import { siteOf } from "../network/Site.js"
import type { Census } from "./Census.js"
import { labelOf } from "./Places.js"
import type { Item, Stock } from "./Stock.js"
import type { Probe, Verdict } from "./Verdict.js"

// A Cluster whose object was removed by force goes on serving, which only its data plane shows.

/** It keeps its load balancer, and so the Shoot, from being deleted. */
const privateLink = "private-link"

/** A mark may be cut short anywhere. */
const mayBeClusterIn = ({ object = "" }: Verdict, namespace = "") => {
  const start = `Cluster/${namespace}/`
  return object.startsWith("Cluster/") && (object.startsWith(start) || start.startsWith(object))
}

/** Its data plane's namespaces, by their owner's id. One that is being deleted may be waiting for its private link to go. */
const namespacesIn = (network: Network) =>
  Effect.gen(function* () {
    const site = yield* siteOf(network, existingParent)
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    if (!(yield* dataPlane.mayHoldWorkloads(site))) return new Map<string | undefined, string>()
    const all = yield* (yield* dataPlane.connect(site)).live.listMetadata(Namespace, { labels: managed })
    const staying = all.filter(({ deletionTimestamp }) => !deletionTimestamp)
    return new Map(staying.map((metadata) => [metadata.labels?.[labels.owner], metadata.name]))
  })

/** Without its Network nothing leads to a data plane, and a VPC that is still occupied must do as a sign of one. */
const inLostNetworks = (ownerless: ReadonlyArray<Verdict>, probes: ReadonlyMap<string, Probe>) =>
  ownerless.flatMap(({ item: vpc, object }) => {
    const [kind, namespace] = object?.split("/") ?? []
    const { occupants = [], problem } = probes.get(vpc.handle) ?? {}
    if (kind !== "Network" || !vpc.occupants || (occupants.length === 0 && !problem)) return []
    const reason = `its Cluster may still run in ${vpc.id}, of the lost ${object}; delete that one's Shoot first`
    return ownerless
      .filter((verdict) => mayBeClusterIn(verdict, namespace))
      .filter(({ item }) => labelOf(item) === labelOf(vpc) && item.purpose !== privateLink)
      .map(({ item }): [Item, string] => [item, reason])
  })

interface Workloads {
  /** Why each of these may still be serving a database. */
  readonly holdUps: ReadonlyMap<Item, string>
  /** The data planes that could not be read. */
  readonly gaps: ReadonlyArray<string>
}

/** Looks for the Clusters among the owners that are gone. It asks only the data planes that one of them could be in. */
export const find = (
  verdicts: ReadonlyArray<Verdict>,
  probes: ReadonlyMap<string, Probe>,
  { places }: Stock,
  { networks }: Pick<Census, "networks">,
): Effect.Effect<Workloads, never, Kube | Installation | DataPlane> =>
  Effect.gen(function* () {
    const ownerless = verdicts.filter(({ state }) => state !== "Owned" && state !== "Retained")
    const [holdUps, gaps]: [Map<Item, string>, Array<string>] = [new Map(inLostNetworks(ownerless, probes)), []]
    for (const network of networks.filter(({ spec }) => !spec.existing)) {
      const { namespace, uid } = network.metadata
      const place = places.find((each) => each.networks.some(({ metadata }) => metadata.uid === uid))
      const suspects = ownerless
        .filter((verdict) => mayBeClusterIn(verdict, namespace))
        .flatMap(({ item }) => (!place || labelOf(place) === labelOf(item) ? [item] : []))
      if (suspects.length === 0) continue
      const where = `the data plane of Network ${keyOf(network.metadata)}`
      const found = yield* Effect.either(namespacesIn(network))
      if (Either.isLeft(found)) gaps.push(`${where}: ${found.left.message}`)
      for (const item of suspects) {
        const name = Either.getOrUndefined(found)?.get(item.owner)
        if (name) holdUps.set(item, `its Cluster still has the namespace ${name} in ${where}`)
        else if (Either.isLeft(found) && !holdUps.has(item))
          holdUps.set(item, `its Cluster may still run in ${where}, which could not be read`)
      }
    }
    return { holdUps, gaps }
  })
