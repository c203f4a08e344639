import { isConflict, Json, Waiting } from "@infra/core"
import { Pods, untracked } from "@infra/core/internal"
import { Clock, Effect, Random } from "effect"
import { labels } from "../api/Common.js"
import { Node, sitesOf, zoneLabel, zoneOf } from "../fleet/Nodes.js"
import { rank, type Site, scores, type Wish, wishOf } from "../fleet/Score.js"
import type { PodView } from "../fleet/View.js"
import * as Blueprint from "../pools/Blueprint.js"
import { type Home, metadataOf, type Task } from "../pools/Home.js"
import { components } from "../pools/Isolation.js"
import * as Pod from "./Pod.js"
import { blueprintOf, type Choice, choose } from "./Revisions.js"

// Where a new pod comes from. Replicas of the manager that want one for the same keyspace reach for the same, so one wins.

export const viewsOf = ({ target }: Home, pods: ReadonlyArray<Pod.TidbPod>): Task<ReadonlyArray<PodView>> =>
  Effect.forEach(pods, (pod) =>
    Effect.map(
      pod.spec.nodeName ? untracked(target.plane.get(Node, { name: pod.spec.nodeName })) : Effect.succeed(undefined),
      (node) => Pod.viewOf(pod, zoneOf(node)),
    ),
  )

/** The scheduler has the last word, since it alone knows what else is on a node. A waking tenant takes any node with room. */
const affinityOf = (sites: ReadonlyArray<Site>, wish: Wish, isUrgent: boolean) => {
  const byName = (operator: string, name: string) => ({ key: "metadata.name", operator, values: [name] })
  const shunned = sites.filter(({ name, score }) => name === wish.notNode || (!isUrgent && score <= scores.surplus))
  const matchFields = wish.only ? [byName("In", wish.only)] : shunned.map(({ name }) => byName("NotIn", name))
  const matchExpressions =
    wish.notZones.length > 0 ? [{ key: zoneLabel, operator: "NotIn", values: wish.notZones }] : []
  const preferred = rank(sites, wish)
    .slice(0, 3)
    .map(({ name }, place) => ({ weight: 100 - 10 * place, preference: { matchFields: [byName("In", name)] } }))
  const required =
    matchFields.length + matchExpressions.length > 0
      ? { nodeSelectorTerms: [{ matchFields, matchExpressions }] }
      : undefined
  return {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: required,
      preferredDuringSchedulingIgnoredDuringExecution: preferred,
    },
  }
}

interface Order {
  /** Without one, it stands by. */
  readonly keyspace?: string
  readonly revision: string
  readonly wish: Wish
  readonly replaces?: string | undefined
  /** What its name is made from. */
  readonly seed: unknown
}

export const create = (home: Home, { keyspace, revision, wish, replaces, seed }: Order): Task<Pod.TidbPod> =>
  Effect.gen(function* () {
    const [{ annotations }, blueprint] = [Pod, yield* blueprintOf(home, revision)]
    const [now, { first, count }] = [yield* Clock.currentTimeMillis, Blueprint.sqlPorts]
    const [name, port] = [`tidb-${Json.digest(seed).slice(0, 12)}`, yield* Random.nextIntBetween(first, first + count)]
    const marks = {
      [labels.state]: keyspace ? "activating" : "standby",
      ...(keyspace && { [labels.keyspace]: keyspace }),
    }
    const metadata = {
      ...metadataOf(home, name, { ...components.tidb, [labels.revision]: revision, ...marks }),
      annotations: {
        [annotations.since]: `${now}`,
        [annotations.port]: `${port}`,
        [annotations.capacity]: `${blueprint.capacity}`,
        [annotations.version]: blueprint.version,
        ...(keyspace && { [annotations.cold]: "true" }),
        ...(replaces && { [annotations.replaces]: replaces }),
        // Otherwise a pod without a controller keeps its node for ever. Those with clients have their budget.
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
      },
    }
    const affinity = affinityOf(yield* untracked(sitesOf(home)), wish, keyspace !== undefined && !replaces)
    return yield* home.target.plane.create(Pod.TidbPod, {
      metadata,
      spec: { ...Blueprint.podSpecOf(home, blueprint, { name, revision, port, keyspace }), ...{ affinity } },
    })
  })

/** The warm pods that would do, the best first. Tenants who wake together each begin with another, on equally good nodes. */
const standbyFor = (home: Home, keyspace: string, wish: Wish, { revision, allows }: Choice) =>
  Effect.gen(function* () {
    const isCurrent = (pod: Pod.TidbPod) => Pod.revisionOf(pod) === revision
    const ready = (yield* Pod.allIn(home, { [labels.state]: "standby" })).filter(
      (pod) => Pods.isReady(pod) && allows(pod),
    )
    const sites = new Map((yield* sitesOf(home)).map((site) => [site.name, site]))
    const offers = ready
      .map((pod) => ({
        name: pod.spec.nodeName ?? "",
        zone: "",
        score: scores.unknown,
        ...sites.get(pod.spec.nodeName ?? ""),
        pod,
        lot: Json.digest([keyspace, pod.metadata.name]),
      }))
      .sort((a, b) => a.lot.localeCompare(b.lot))
    const ranked = rank(offers, wish).map(({ pod }) => pod)
    return [...ranked.filter(isCurrent), ...ranked.filter((pod) => !isCurrent(pod))]
  }).pipe(untracked)

/** The first failure is made good at once, and each further one doubles the wait, up to a minute. */
const pauseAfter = (failed: ReadonlyArray<PodView>, now: number) =>
  failed.length < 2
    ? 0
    : Math.max(...failed.map(({ since }) => since)) + Math.min(2 ** failed.length * 500, 60_000) - now

/** One of the keyspace's own that is idly being drained, or else a standby, or else a new one. */
export const addPod = (home: Home, keyspace: string, leaving?: PodView): Task<Pod.TidbPod> =>
  Effect.gen(function* () {
    const { plane } = home.target
    const had = yield* plane.list(Pod.TidbPod, { namespace: home.namespace, labels: { [labels.keyspace]: keyspace } })
    const family = yield* viewsOf(
      home,
      had.filter(({ metadata }) => !metadata.deletionTimestamp),
    )
    const choice = yield* choose(home, keyspace, leaving)
    const { revision } = choice
    const pause = pauseAfter(
      family.filter((pod) => pod.state === "failed" && pod.revision === revision),
      yield* Clock.currentTimeMillis,
    )
    if (pause > 0) return yield* waking(`${pause} millis`)
    const idle = family.filter(({ state, isUp, departure }) => !leaving && state === "draining" && isUp && !departure)
    const kept = had.find((pod) => idle.some(({ name }) => name === pod.metadata.name) && !Pod.isUnreachable(pod))
    if (kept) return (yield* Pod.move(home, kept, "active")) ?? (yield* raced)

    const [wish, replaces] = [wishOf(family, leaving), leaving?.name]
    for (const pod of (yield* standbyFor(home, keyspace, wish, choice)).slice(0, 8)) {
      const claimed = yield* Pod.move(home, pod, "activating", { keyspace, replaces })
      if (claimed) return claimed
      if ((yield* plane.live.get(Pod.TidbPod, pod.metadata))?.metadata.labels?.[labels.keyspace] === keyspace)
        return yield* raced
    }
    const seed = [
      keyspace,
      Math.floor((yield* Clock.currentTimeMillis) / 2000),
      had.map(({ metadata }) => metadata.uid).sort(),
    ]
    return yield* Effect.catchIf(create(home, { keyspace, revision, wish, replaces, seed }), isConflict, () => raced)
  })

export const waking = (recheck: `${number} ${"millis" | "seconds"}`): Waiting =>
  new Waiting({ reason: "Waking", message: "Waiting for a TiDB pod", recheck })

/** Somebody else has done it, and the cache is about to show that. */
const raced = waking("100 millis")
