/** Failure entries in a component's status. Each raises the number of its pods by one. */

import { Effect, Record as Records } from "effect"
import * as Time from "../kubernetes/Time.js"
import { failAnnotation, failedByChaos } from "../shoot/Kubelet.js"
import { type Observed, podOf } from "./Observed.js"
import { type Pass, report, statusOf } from "./Pass.js"
import { type ComponentStatus, desiredOf, type Failure, failuresOf, type Peer, peersOf } from "./Status.js"
import { type Component, isStore, podNamesOf } from "./TidbCluster.js"

/** Upstream waits five minutes. That is kept only for an experiment's fault, which a failover would cut short. */
const patienceOf = (observed: Observed, podName: string): number =>
  podOf(observed, podName)?.metadata.annotations?.[failAnnotation] === failedByChaos ? 300_000 : 500

const entryOf = ({ role }: Component, { podName, id = podName }: Peer, now: number): readonly [string, Failure] => {
  const common = { podName, createdAt: Time.format(now) }
  if (isStore(role)) return [id, { ...common, storeID: id }]
  return [podName, role === "pd" ? { ...common, memberID: id, memberDeleted: true } : common]
}

/**
 * The entries that a component should have now, given when each failing pod is due for one. Those of stores outlast the
 * failure without `recoverFailover`.
 */
export const failuresAt = (
  component: Component,
  status: ComponentStatus,
  due: Readonly<Record<string, number>>,
  now: number,
): Readonly<Record<string, Failure>> => {
  const { role, spec } = component
  const regulars = podNamesOf(component, spec.replicas)
  const peers = peersOf(role, status).filter(({ podName }) => regulars.includes(podName))
  const hasRecovered = peers.length === regulars.length && peers.every(({ isHealthy }) => isHealthy)
  if (hasRecovered && (!isStore(role) || spec.recoverFailover)) return {}

  const known = Object.entries(failuresOf(status)).filter(([, { podName }]) => regulars.includes(podName))
  const haveAllStarted = status.statefulSet?.replicas === desiredOf(component, status)
  const added = peers
    .filter(({ podName }) => haveAllStarted && now >= (due[podName] ?? Number.POSITIVE_INFINITY))
    .filter(({ podName }) => !known.some(([, failure]) => failure.podName === podName))
    .slice(0, Math.max((spec.maxFailoverCount ?? 0) - known.length, 0))
  return Object.fromEntries([...known, ...added.map((peer) => entryOf(component, peer, now))])
}

export const sync = (pass: Pass, component: Component): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { pd, now, observed, run } = pass
    if (!pd) return
    const due = Records.map(pd.failing, (since, podName) => since + patienceOf(observed[component.role], podName))
    const failures = failuresAt(component, yield* statusOf(pass, component), due, now)
    const entries = Records.isEmptyReadonlyRecord(failures) ? undefined : failures
    yield* report(pass, component, isStore(component.role) ? { failureStores: entries } : { failureMembers: entries })
    for (const at of Object.values(due)) if (now < at) yield* run.recheck(at - now)
  })
