import { Either, Schema } from "effect"
import { type Component, components } from "../../../api/Cluster.js"
import { Settings } from "../../../api/ClusterFeatures.js"
import { decoderOf } from "../../../kube/Decoder.js"
import type { TidbCluster } from "../Kinds.js"

// The operator respells a TidbCluster, so what we gave it is kept beside it. Later releases must read this form.

/** The certificates that a component reads only when it starts. */
const Loaded = Schema.Struct({ id: Schema.String, expiresAt: Schema.Number })
export type Loaded = typeof Loaded.Type

const Servers = Schema.Struct({
  replicas: Schema.Int,
  cpu: Schema.String,
  memory: Schema.String,
  machineType: Schema.String,
  /** The user's own settings. */
  config: Settings,
  /** All that restarts the nodes, as it was rendered: a later release or config may render it otherwise. */
  pod: Schema.Struct({ baseImage: Schema.String }, { key: Schema.String, value: Schema.Unknown }),
  certificates: Loaded,
})

const Stores = Schema.Struct({
  ...Servers.fields,
  storage: Schema.String,
  /** As in the spec. */
  storageClass: Schema.String,
  /** What the claims name, which for an encrypted Cluster is a class of its own. */
  volumeClass: Schema.String,
})
export type Stores = typeof Stores.Type

/** One component's nodes. */
export type Nodes = typeof Servers.Type & Partial<Stores>

const Shape = Schema.Struct({
  version: Schema.String,
  paused: Schema.Boolean,
  /** How many copies of the data PD was first told to keep. It ignores later changes. */
  copies: Schema.Int,
  pd: Stores,
  tiflash: Schema.optional(Stores),
  tikv: Stores,
  tidb: Servers,
})

/** All that a TidbCluster and its pools are made from. A Cluster goes from shape to shape, one step at a time. */
export type Shape = typeof Shape.Type

export const annotation = "cloud.pingcap.com/shape"

export const encode: (shape: Shape) => string = Schema.encodeSync(Schema.parseJson(Shape))

const decodeValue = decoderOf(Shape)

const decodeText = (text: string) =>
  Either.flatMap(
    Either.try((): unknown => JSON.parse(text)),
    decodeValue,
  )

export const decode = (text: string | undefined): Shape | undefined =>
  text === undefined ? undefined : Either.getOrUndefined(decodeText(text))

export const entriesOf = (shape: Shape): ReadonlyArray<readonly [Component, Nodes]> =>
  components.flatMap((component) => {
    const nodes = shape[component]
    return nodes ? [[component, nodes] as const] : []
  })

/** The same shape, with some fields of each component changed. */
export const amend = (
  shape: Shape,
  change: (nodes: Nodes, component: Component) => Partial<Nodes> | undefined,
): Shape => ({
  ...shape,
  ...Object.fromEntries(
    entriesOf(shape).map(([component, nodes]) => [component, { ...nodes, ...change(nodes, component) }]),
  ),
})

/** What somebody may have edited by hand is taken from the TidbCluster, so that ordinary, safe steps put it right. */
export const asRunning = (shape: Shape, { spec }: TidbCluster): Shape => ({
  ...amend(shape, ({ replicas }, component) => ({ replicas: spec[component]?.replicas ?? replicas })),
  version: spec.version,
  paused: spec.suspendAction?.suspendStatefulSet ?? false,
})
