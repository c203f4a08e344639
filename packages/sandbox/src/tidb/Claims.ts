/** What the operator does to claims and their volumes. */

import { Json, Kube } from "@infra/core/kube"
import { Effect } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import { Claim, Volume } from "../kubernetes/Workloads.js"
import { claimsFor, isLeftover, podOf, userOf } from "./Observed.js"
import type { Pass, Step } from "./Pass.js"
import { type Component, disksOf, labelsOf, roles } from "./TidbCluster.js"

const isBound = ({ status }: Claim) => status?.phase === "Bound"

const ensureOnVolume = Effect.fnUntraced(function* (claim: Claim, fields: Json.MergePatch<Volume>) {
  const kube = yield* Kube
  const volume = claim.spec.volumeName && (yield* kube.get(Volume, { name: claim.spec.volumeName }))
  if (volume && !Json.contains(volume, fields)) yield* kube.patch(Volume, volume, fields)
})

/** Puts the cluster's labels and reclaim policy on its PVs. */
export const stamp = ({ cluster, observed }: Pass): Step =>
  Effect.gen(function* () {
    const { pvReclaimPolicy = "Retain", enablePVReclaim } = cluster.spec
    for (const role of roles) {
      const fields = {
        metadata: { labels: labelsOf(cluster, role) },
        spec: { persistentVolumeReclaimPolicy: pvReclaimPolicy },
      }
      for (const claim of observed[role].claims) {
        if (!(enablePVReclaim && isLeftover(claim))) yield* ensureOnVolume(claim, fields)
      }
    }
  })

/** Under `enablePVReclaim`, deletes what a scale-in left behind. A claim that was never bound stays. */
export const reclaim = ({ cluster, observed }: Pass): Step =>
  Effect.gen(function* () {
    if (!cluster.spec.enablePVReclaim) return
    for (const role of roles) {
      for (const claim of observed[role].claims.filter(isLeftover).filter(isBound)) {
        if (podOf(observed[role], userOf(claim))) continue
        yield* ensureOnVolume(claim, { spec: { persistentVolumeReclaimPolicy: "Delete" } })
        yield* (yield* Kube).delete(Claim, claim)
      }
    }
  })

/** Grows the claims that pods are using. A smaller size is passed over in silence. */
export const grow = (pass: Pass, component: Component): Step =>
  Effect.gen(function* () {
    const observed = pass.observed[component.role]
    for (const { name, storage } of disksOf(component)) {
      for (const claim of claimsFor(observed, name).filter(isBound)) {
        const isSmaller = Quantity.parse(claim.spec.resources.requests.storage) < Quantity.parse(storage)
        if (!isSmaller || !podOf(observed, userOf(claim))) continue
        yield* (yield* Kube).patch(Claim, claim, { spec: { resources: { requests: { storage } } } })
      }
    }
  })
