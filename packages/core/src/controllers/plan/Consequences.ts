import { Option, Schema } from "effect"
import { type Component, components } from "../../api/Cluster.js"
import type { RawObject } from "../../kube/Api.js"
import type { Write } from "../../kube/Draft.js"
import { equals } from "../../kube/Json.js"
import type { Intent } from "../../kube/Rehearsal.js"
import { counted } from "../../kube/Spelling.js"
import { TidbCluster } from "../cluster/Kinds.js"
import { setNameOf } from "../cluster/Layout.js"
import { revisionOf } from "../cluster/nodes/Render.js"
import * as Shape from "../cluster/nodes/Shape.js"
import * as Differences from "./Differences.js"

// What the data plane's own controllers do about a write of ours.

const decodeTidb = Schema.decodeUnknownOption(TidbCluster.schema)

const shapeOf = (object: RawObject | undefined): Shape.Shape | undefined => {
  const shape = Shape.decode(object?.metadata.annotations?.[Shape.annotation])
  const body = Option.getOrUndefined(decodeTidb(object))
  return object && shape && body ? Shape.asRunning(shape, { ...body, metadata: object.metadata }) : shape
}

const ofNodes = (component: Component, from: Shape.Shape | undefined, to: Shape.Shape | undefined): Array<Intent> => {
  const [old, now] = [from?.[component], to?.[component]]
  const [before, after] = [from?.paused ? 0 : (old?.replicas ?? 0), to?.paused ? 0 : (now?.replicas ?? 0)]
  const nodes = (action: Intent["action"], detail: string): Array<Intent> => [
    { action, place: "data plane", type: "nodes", name: setNameOf(component), details: [detail] },
  ]
  const kept = Math.min(before, after)
  const until = to?.paused ? ", until it is resumed. No data goes" : ""
  const isRestarted = old && now && kept > 0 && (from?.version !== to?.version || revisionOf(old) !== revisionOf(now))
  return [
    ...(after > before ? nodes("create", `${counted(after - before, "node")}, on ${now?.machineType}`) : []),
    ...(isRestarted ? nodes("restart", `${counted(kept, "node")}, one at a time`) : []),
    ...(after < before ? nodes("delete", `${counted(before - after, "node")}${until}`) : []),
  ]
}

/** Those of a TidbCluster that is deleted are not among these: they outlive it, until their claims go. */
const ofVolumes = (component: Component, from: Shape.Shape | undefined, to: Shape.Shape): Array<Intent> => {
  const [old, now]: Array<Shape.Nodes | undefined> = [from?.[component], to[component]]
  const [before = 0, after = 0] = [old, now].map((nodes) => (nodes?.storage ? nodes.replicas : 0))
  const volumes = (action: Intent["action"], count: number, detail: string): Array<Intent> => {
    const details = [`${counted(count, "volume")}${detail}`]
    return count > 0 ? [{ action, place: "cloud", type: "volumes", name: setNameOf(component), details }] : []
  }
  const grown = old?.storage === now?.storage ? 0 : Math.min(before, after)
  return [
    ...volumes("change", grown, `: ${old?.storage} -> ${now?.storage}`),
    ...volumes("create", after - before, ` of ${now?.storage}`),
    ...volumes("delete", before - after, ", once the data has moved"),
  ]
}

/** A shape in the words of a Cluster's spec. */
const outlineOf = (shape: Shape.Shape) => ({
  version: shape.version,
  paused: shape.paused,
  ...Object.fromEntries(
    Shape.entriesOf(shape).map(([component, { replicas, cpu, memory, machineType, storage, config }]) => [
      component,
      { replicas, cpu, memory, machineType, storage, config },
    ]),
  ),
})

/** For a step of a TidbCluster, whose own fields would drown what it is about. */
export const stepOf = ({ before, after }: Write): ReadonlyArray<string> | undefined => {
  const [from, to] = [shapeOf(before), shapeOf(after)]
  if (!from || !to || equals(from, to)) return undefined
  const edits = Differences.between(outlineOf(from), outlineOf(to))
  return edits.length > 0 ? edits : ["take the newest defaults and certificates"]
}

const decodeSpec = Schema.decodeUnknownOption(
  Schema.Struct({
    spec: Schema.Struct({ type: Schema.optional(Schema.String), template: Schema.optional(Schema.Unknown) }),
  }),
)

const specOf = (object: RawObject | undefined) => Option.getOrUndefined(decodeSpec(object))?.spec

export const of = ({ resource: { kind }, before, after }: Write): ReadonlyArray<Intent> => {
  const name = (after ?? before)?.metadata.name
  if (kind === TidbCluster.kind) {
    const [from, to] = [shapeOf(before), shapeOf(after)]
    return components.flatMap((one) => [...ofNodes(one, from, to), ...(to ? ofVolumes(one, from, to) : [])])
  }
  const [old, now] = [specOf(before), specOf(after)]
  if (kind === "Service") {
    const [had, has] = [old?.type === "LoadBalancer", now?.type === "LoadBalancer"]
    return had === has ? [] : [{ action: has ? "create" : "delete", place: "cloud", type: "load balancer", name }]
  }
  if (kind === "PersistentVolume" && !after) return [{ action: "delete", place: "cloud", type: "volumes", name }]
  const isRolled = old && now && !equals(old.template, now.template)
  return isRolled && ["Deployment", "StatefulSet", "DaemonSet"].includes(kind)
    ? [{ action: "restart", place: "data plane", type: "pods", name }]
    : []
}
