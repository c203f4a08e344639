import * as Cidr from "../Cidr.js"
import type { Network } from "../Network.js"
import type { NetworkPeer } from "../NetworkPeer.js"
import { type Fault, type Proposed, unchanged, unless } from "./Fault.js"
import * as Values from "./Values.js"

/** Gardener routes pods and services from here in every Network. */
const dataPlaneRange = "100.64.0.0/10"

const overlap = (a: string | undefined, b: string | undefined): boolean => {
  const [first, second] = [Cidr.parse(a ?? ""), Cidr.parse(b ?? "")]
  return first !== undefined && second !== undefined && Cidr.overlaps(first, second)
}

/** The rules that need nothing but the NetworkPeer. */
export const check = ({ spec }: Proposed<NetworkPeer>, before?: Proposed<NetworkPeer>): ReadonlyArray<Fault> => {
  const { source, target, external } = spec
  const clash = overlap(external?.cidr, dataPlaneRange)
    ? `must not overlap ${dataPlaneRange}, which pods use`
    : undefined
  return [
    ...unless(!target !== !external, "spec.target", target, "give either target or external"),
    ...unless(target !== source, "spec.target", target, "a Network cannot be peered with itself"),
    ...(external ? Values.cidr("spec.external.cidr", external.cidr, () => clash) : []),
    ...unchanged("spec", spec, before?.spec),
  ]
}

interface End {
  readonly id: string
  readonly cidr: string | undefined
}

const endsOf = ({ spec }: Proposed<NetworkPeer>, networks: ReadonlyArray<Proposed<Network>>): readonly [End, End] => {
  const ours = (name = ""): End => ({
    id: `Network ${name}`,
    cidr: networks.find(({ metadata }) => metadata.name === name)?.spec.cidr,
  })
  const { external } = spec
  return [
    ours(spec.source),
    external ? { id: `${external.vpc} of ${external.account}`, cidr: external.cidr } : ours(spec.target),
  ]
}

/** The rules for a new peering, among the Networks and other NetworkPeers of its namespace. */
export const checkRoutes = (
  peer: Proposed<NetworkPeer>,
  networks: ReadonlyArray<Proposed<Network>>,
  peers: ReadonlyArray<Proposed<NetworkPeer>>,
): ReadonlyArray<Fault> => {
  const [field, value] = peer.spec.external ? ["spec.external", peer.spec.external] : ["spec.target", peer.spec.target]
  const [near, far] = endsOf(peer, networks)
  if (near.id === far.id) return []
  const clashes = (other: Proposed<NetworkPeer>): ReadonlyArray<string> => {
    const ends = endsOf(other, networks)
    const name = `NetworkPeer ${other.metadata.name}`
    if ([near, far].every(({ id }) => ends.some((end) => end.id === id)))
      return [`these two are peered already, by ${name}`]
    // Two peers of one VPC with overlapping ranges would need the same route.
    return [[near, far] as const, [far, near] as const].flatMap(([shared, added]) => {
      const rival = ends.some(({ id }) => id === shared.id) ? ends.find(({ id }) => id !== shared.id) : undefined
      return overlap(rival?.cidr, added.cidr)
        ? [`${added.cidr} overlaps ${rival?.cidr}, which ${shared.id} reaches by ${name}`]
        : []
    })
  }
  return [
    ...(overlap(near.cidr, far.cidr) ? [`${far.cidr} overlaps the source's range, ${near.cidr}`] : []),
    ...peers.filter(({ metadata }) => metadata.name !== peer.metadata.name).flatMap(clashes),
  ].map((problem) => ({ field, value, problem }))
}

export const checkCloud = (
  { spec: { target, external } }: Proposed<NetworkPeer>,
  around: Values.Surroundings,
  targetCloud: Values.CloudName | undefined,
): ReadonlyArray<Fault> => [
  ...unless(
    (targetCloud ?? around.cloud) === around.cloud,
    "spec.target",
    target,
    `must be on ${around.cloud}, as the source is`,
  ),
  ...(external ? Values.accountId("spec.external.account", external.account, around.cloud) : []),
  ...(external ? Values.notOurs("spec.external.account", external.account, external.account, around) : []),
]
