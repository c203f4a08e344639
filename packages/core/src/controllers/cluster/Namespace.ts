import { Effect, Either, Schema } from "effect"
import { components } from "../../api/Cluster.js"
import { labels } from "../../api/Names.js"
import { Namespace } from "../../kube/Builtin.js"
import { decoderOf } from "../../kube/Decoder.js"
import { operatorPodLabels } from "../../ports/AddOns.js"
import { labelsOf, owns } from "../../ports/Owner.js"
import { Stalled } from "../../runtime/Outcome.js"
import { placeOf } from "../network/Site.js"
import { peeredRanges } from "../networkPeer/Peers.js"
import { claimedFrom, DisruptionBudget, NetworkPolicy, Role, RoleBinding, ServiceAccount, Volume } from "./Kinds.js"
import { metadataOf, namespaceOf, podLabelsOf, serviceAccounts, setNameOf, sqlPort } from "./Layout.js"
import { isInCloud, type Scene, type Task } from "./Scene.js"

export const foreign = (noun: "namespace" | "StorageClass", name: string): Stalled =>
  new Stalled({
    reason: "ForeignResource",
    message: `The data plane's ${noun} ${name} does not carry this Cluster's owner label, so it is left alone`,
  })

const claim = Effect.fnUntraced(function* ({ cluster, owner, plane }: Scene) {
  const name = namespaceOf(owner)
  const namespace = yield* plane.get(Namespace, { name })
  if (namespace && !owns(owner, namespace)) return yield* foreign("namespace", name)
  if (namespace && !namespace.metadata.deletionTimestamp) return
  // The volumes tell of a Cluster whose status was lost in a restore.
  const volumes = yield* plane.list(Volume, claimedFrom(name))
  if (namespace || cluster.status.binding || volumes.length > 0) {
    const message = `The data plane's namespace ${name} was deleted, and an empty database will not be put in its place. Its volumes are retained; recover them, or delete this Cluster`
    return yield* new Stalled({ reason: "DataLost", message })
  }
  yield* plane.create(Namespace, { metadata: { name, labels: labelsOf(owner) } })
})

/** Only the Cluster's own pods, TiDB Operator and monitoring get in. Other Clusters' pods are none of those. */
const isolation = {
  podSelector: {},
  policyTypes: ["Ingress"],
  ingress: [
    {
      from: [
        { podSelector: {} },
        { namespaceSelector: {}, podSelector: { matchLabels: operatorPodLabels } },
        { namespaceSelector: { matchLabels: { [labels.monitoring]: "true" } } },
      ],
    },
  ],
}

export const isolate = ({ owner, plane }: Scene): Task =>
  Effect.asVoid(plane.apply(NetworkPolicy, { metadata: metadataOf(owner, "isolation"), spec: isolation }))

/** BR's pod itself writes the status of its Backup or Restore. */
const empowerJobs = ({ owner, plane }: Scene) => {
  const metadata = metadataOf(owner, serviceAccounts.jobs)
  const { name, namespace } = metadata
  const rules = [
    {
      apiGroups: ["pingcap.com"],
      resources: ["backups", "restores", "compactbackups"],
      verbs: ["get", "list", "watch", "update"],
    },
    { apiGroups: [""], resources: ["events"], verbs: ["*"] },
  ]
  const roleRef = { apiGroup: Role.group, kind: Role.kind, name }
  return Effect.zipRight(
    plane.apply(Role, { metadata, rules }),
    plane.apply(RoleBinding, { metadata, roleRef, subjects: [{ kind: "ServiceAccount", name, namespace }] }),
  )
}

/** A Cluster's namespace, with the rules that must be in force before its first pod starts. */
export const ensureNamespace: (scene: Scene) => Task = Effect.fnUntraced(function* (scene) {
  const { owner, plane } = scene
  yield* claim(scene)
  yield* isolate(scene)
  for (const name of Object.values(serviceAccounts)) {
    yield* plane.apply(ServiceAccount, { metadata: metadataOf(owner, name) })
  }
  yield* empowerJobs(scene)
  // Gardener drains nodes by eviction, and the operator makes no budget of its own.
  for (const component of components) {
    const spec = { maxUnavailable: 1, selector: { matchLabels: podLabelsOf(component) } }
    yield* plane.apply(DisruptionBudget, { metadata: metadataOf(owner, setNameOf(component)), spec })
  }
})

const clientsOf = ({ owner }: Scene) => metadataOf(owner, "clients")

const Blocks = Schema.Array(Schema.Struct({ ipBlock: Schema.Struct({ cidr: Schema.String }) }))
const decodeRules = decoderOf(Schema.UndefinedOr(Schema.Array(Schema.Struct({ from: Blocks }))))

/** The ranges that MySQL clients are let in from, if they are at all. */
export const admittedRanges = (scene: Scene): Task<ReadonlyArray<string> | undefined> =>
  Effect.map(scene.plane.get(NetworkPolicy, clientsOf(scene)), (policy) =>
    Either.getOrUndefined(decodeRules(policy?.spec.ingress))?.flatMap(({ from }) =>
      from.map(({ ipBlock }) => ipBlock.cidr),
    ),
  )

/** The ranges of the Network, which hold no pod, and of its peers. */
export const privateRanges = ({ site: { network } }: Scene): Task<ReadonlyArray<string>> =>
  Effect.map(peeredRanges(network), (peers) => [placeOf(network).cidr, ...peers])

/**
 * Lets MySQL clients in, from the private ranges and from these. It is what enforces them: Gardener opens every node
 * port to the world, and tells the cloud controller to ignore a Service's source ranges. On an existing cluster the
 * network is the tenant's own, and whoever reaches the Service is let in.
 */
export const admitClients: (scene: Scene, ranges: ReadonlyArray<string>) => Task = Effect.fnUntraced(
  function* (scene, ranges) {
    const cidrs = isInCloud(scene) ? new Set([...(yield* privateRanges(scene)), ...ranges.toSorted()]) : undefined
    const from = cidrs && [...cidrs].map((cidr) => ({ ipBlock: { cidr } }))
    const spec = {
      podSelector: { matchLabels: podLabelsOf("tidb") },
      policyTypes: ["Ingress"],
      ingress: [{ ...(from && { from }), ports: [{ protocol: "TCP", port: sqlPort }] }],
    }
    yield* scene.plane.apply(NetworkPolicy, { metadata: clientsOf(scene), spec })
  },
)
