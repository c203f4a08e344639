import { Effect, Option, Schema } from "effect"
import * as Cidr from "../../api/Cidr.js"
import { Namespace } from "../../kube/Builtin.js"
import { owns } from "../../ports/Owner.js"
import { independently } from "../Conventions.js"
import { barOthers, rejectOthers, withdrawPrivateLink } from "./cloud/PrivateLink.js"
import { reportEndpoint } from "./Endpoints.js"
import { Service } from "./Kinds.js"
import { metadataOf, namespaceOf, serviceNameOf } from "./Layout.js"
import { admitClients, admittedRanges, isolate } from "./Namespace.js"
import { type Home, type Scene, sceneOf, type Task } from "./Scene.js"
import { conceal } from "./Services.js"

// This runs even for a spec that was refused, so it only ever takes access away.

const decodeRanges = Schema.decodeUnknownOption(Schema.Array(Schema.String))

const isWithin = (range: string, outer: ReadonlyArray<string>): boolean => {
  const inner = Cidr.parse(range)
  return inner !== undefined && outer.map(Cidr.parse).some((other) => other && Cidr.contains(other, inner))
}

const intersect = (a: ReadonlyArray<string>, b: ReadonlyArray<string>) => [
  ...a.filter((range) => isWithin(range, b)),
  ...b.filter((range) => isWithin(range, a)),
]

const narrowPolicies = Effect.fnUntraced(function* (scene: Scene, wanted: ReadonlyArray<string>) {
  const service = yield* scene.plane.get(Service, metadataOf(scene.owner, serviceNameOf("public")))
  // The policies are all that stands between a public Service and the world, so missing ones are put back.
  const open =
    (yield* admittedRanges(scene)) ?? Option.getOrUndefined(decodeRanges(service?.spec.loadBalancerSourceRanges))
  if (open) yield* Effect.zipRight(admitClients(scene, intersect(open, wanted)), isolate(scene))
})

const restrictPublic = Effect.fnUntraced(function* (scene: Scene, isBuilt: boolean) {
  const { cluster, owner, plane } = scene
  const namespace = yield* plane.get(Namespace, { name: namespaceOf(owner) })
  if (!namespace || !owns(owner, namespace) || namespace.metadata.deletionTimestamp) return
  const wanted = cluster.spec.access?.public?.allowedCidrs
  if (!isBuilt) yield* narrowPolicies(scene, wanted ?? [])
  if (!wanted) yield* Effect.zipRight(conceal(scene, "public"), reportEndpoint(scene, "public", undefined))
})

export const restrictPrivateLink: (home: Home) => Task = Effect.fnUntraced(function* (home) {
  if (home.site.network.spec.existing) return
  const allowed = home.cluster.spec.access?.privateLink?.allowedAccounts
  if (!allowed) return yield* Effect.zipRight(withdrawPrivateLink(home), reportEndpoint(home, "privateLink", undefined))
  const known = home.run.status().endpoints?.privateLink
  if (known?.connections.some(({ account, state }) => state !== "Rejected" && !allowed.includes(account))) {
    yield* reportEndpoint(home, "privateLink", yield* rejectOthers(home, known.id, allowed))
  }
  if (known) yield* barOthers(home, known.id, allowed)
})

/**
 * Closes what is open and the spec no longer allows. It needs nothing else about the Cluster to be well. If this run
 * has built all that the spec asks for, the policies are already as it says.
 */
export const restrictAccess = (home: Home, isBuilt = false): Task =>
  independently(home.run, [
    Effect.flatMap(sceneOf(home), (scene) => restrictPublic(scene, isBuilt)),
    restrictPrivateLink(home),
  ])
