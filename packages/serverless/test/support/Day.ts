// A pool of 10,000 tenants through one day, a minute at a time. Every decision is the product's own pure function. What is
// simulated is the tenants' load, the warm pods, the cluster's autoscaler with machines that take two minutes, and the
// scheduler, which also sees what else runs on a node. A pod takes a minute to start.

import * as Drain from "../../src/fleet/Drain.js"
import { fleetOf, plan } from "../../src/fleet/Plan.js"
import * as Machines from "../../src/fleet/policies/Machines.js"
import { rank, scoreOf, wishOf, withPod } from "../../src/fleet/Score.js"
import * as Scaling from "../../src/pods/Scaling.js"
import * as Schedule from "../../src/worker/Schedule.js"

export const minute = 60_000
const gibibyte = 2 ** 30
const small = { cores: 0.5, bytes: gibibyte }

export const rules = { maxMoving: 10, work: { everyMillis: 720 * minute, durationMillis: 2 * minute, concurrency: 43 } }

const randomOf = (seed) => () => {
  seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0
  return seed / 2 ** 32
}

const warmPods = 6

/** The cores of DaemonSets, and on every fourth node of a gateway, which the policies know nothing of. */
const hiddenOn = ({ name }) => (Number(name.slice(1)) % 4 === 0 ? 1.3 : 0.3)

const fits = (pod, { node, pods }) =>
  pods.reduce((sum, other) => sum + (other.node === node.name ? other.cores : 0), hiddenOn(node) + pod.cores) <=
  node.cores

const ordinary = {
  least: 0,
  most: 1,
  connections: 200,
  cpu: 0.7,
  idleMillis: 3 * minute,
  upMillis: minute,
  downMillis: 5 * minute,
}

/** One in 400 always has two or three pods, and one in 100 is busy whenever it is in use. */
const tenantOf = (i, random) => ({
  name: `k${i}`,
  bounds: i % 400 === 0 ? { ...ordinary, least: 2, most: 3 } : ordinary,
  busy: i % 100 === 0 ? 1.9 : 0.1 * random(),
  usedUntil: 0,
  pods: [],
  history: undefined,
  doneAt: -Math.floor(random() * 720) * minute,
  startedAt: Number.NEGATIVE_INFINITY,
  until: undefined,
  tasks: [],
  awakeSince: undefined,
})

export class Day {
  now = 0
  serial = 0
  nodes = []
  warm = []
  needs = undefined
  machines = 3
  rollout = { revision: "old", stable: "old", trusted: undefined, halted: undefined, isPaused: false }
  /** The revision whose pods fail. */
  poison = undefined
  /** Whether sessions begin and end. */
  isLively = true
  /** Whether pods answer for their load. */
  hasMetrics = true
  /** What was done, as `{ at, action, tenant }`. */
  log = []
  /** The rules that were broken. */
  breaches = []
  longestWait = 0

  constructor(seed, count = 10_000) {
    this.random = randomOf(seed)
    this.tenants = Array.from({ length: count }, (_, i) => tenantOf(i, this.random))
    this.byName = new Map(this.tenants.map((tenant) => [tenant.name, tenant]))
    this.awake = new Set(this.tenants.filter(({ bounds }) => bounds.least > 0))
    // A bad start, for the policies to mend.
    while (this.nodes.length < 4) this.addNode(["a"])
    for (const node of this.nodes) node.state = "Ready"
  }

  get pods() {
    return [...this.warm, ...[...this.awake].flatMap(({ pods }) => pods)]
  }

  note(action, tenant?) {
    this.log.push({ at: this.now, action, tenant: tenant?.name })
  }

  addNode(zones = ["a", "b", "c"]) {
    const sizeOf = (zone) =>
      this.nodes.filter((node) => node.zone === zone && ["Ready", "Starting"].includes(node.state)).length
    const [zone] = zones.toSorted((a, b) => sizeOf(a) - sizeOf(b))
    this.nodes.push({
      name: `n${this.serial++}`,
      zone,
      state: "Starting",
      cores: 8,
      bytes: 32 * gibibyte,
      usedAt: this.now,
    })
    this.note("AddNode")
  }

  /** More come by day than by night. */
  arrive() {
    const rate = 4 + 3 * Math.sin((2 * Math.PI * this.now) / (1440 * minute))
    for (let i = 0; this.isLively && i < rate; i++) {
      const tenant = this.tenants[Math.floor(this.random() * this.tenants.length)]
      tenant.usedUntil = this.now + (tenant.busy > 1 ? 240 : 1 + 20 * this.random()) * minute
      this.awake.add(tenant)
    }
  }

  /** Every tenant on the fullest node becomes busy for two hours. */
  burst() {
    const coresOn = ({ name }) => this.pods.reduce((sum, pod) => sum + (pod.node === name ? pod.cores : 0), 0)
    const [{ name }] = this.nodes.toSorted((a, b) => coresOn(b) - coresOn(a))
    for (const { keyspace } of this.pods.filter(({ node, keyspace }) => node === name && keyspace))
      Object.assign(this.byName.get(keyspace), { busy: 1.9, usedUntil: this.now + 120 * minute })
  }

  isUsed({ usedUntil }) {
    return this.isLively ? this.now < usedUntil : this.stillSince < usedUntil
  }

  still() {
    this.isLively = false
    this.stillSince = this.now
  }

  podOf(state, revision) {
    return { name: `p${this.serial++}`, state, since: this.now, revision, ...small, isUp: false, hasEnded: false }
  }

  get revisionInUse() {
    return this.rollout.halted ? this.rollout.stable : this.rollout.revision
  }

  add(tenant, leaving?) {
    const { stable, trusted } = this.rollout
    const isNew = trusted === this.revisionInUse || leaving?.departure.reason === "Upgrade"
    const pod = this.podOf("activating", isNew ? this.revisionInUse : stable)
    tenant.pods.push({ ...pod, keyspace: tenant.name, replaces: leaving?.name, cpuSeconds: 0 })
  }

  /** Those of an old revision, or on a node that is going, are made again. */
  keepWarm(standings) {
    const isKept = ({ revision, node, state }) =>
      state === "failed" ||
      (revision === this.revisionInUse && (!node || !["Surplus", "Leaving"].includes(standings.get(node).node.state)))
    this.warm = this.warm.filter(isKept)
    while (this.warm.filter(({ state }) => state === "standby").length < warmPods) {
      this.warm.push(this.podOf("standby", this.revisionInUse))
      this.note("AddWarm")
    }
  }

  remove(pod) {
    const tenant = this.byName.get(pod.keyspace)
    if (tenant) tenant.pods = tenant.pods.filter((other) => other !== pod)
    else this.warm = this.warm.filter((other) => other !== pod)
  }

  /** The scheduler takes the first node that the manager prefers and that has room, and the autoscaler adds one if there is none. */
  place(standings) {
    for (const pod of this.pods.filter(({ node }) => !node)) {
      const family = this.byName.get(pod.keyspace)?.pods.filter((other) => other !== pod) ?? []
      const leaving = family.find(({ name }) => name === pod.replaces)
      const [wish, isUrgent] = [wishOf(family, leaving), pod.keyspace && !leaving]
      const sites = [...standings.values()]
        .filter((one) => fits(pod, one) && (isUrgent || one.node.state === "Ready"))
        .map((one) => ({ ...one.node, score: scoreOf(one) }))
      const [site] = rank(sites, wish)
      if (site) {
        const isUp = pod.revision !== this.poison
        const state = !isUp ? "failed" : pod.keyspace ? "active" : "standby"
        if (isUrgent && !isUp) this.breaches.push(`${pod.keyspace} woke to a pod that failed`)
        Object.assign(pod, { node: site.name, zone: site.zone, state, isUp, hasEnded: !isUp, since: this.now })
        standings.set(site.name, withPod(standings.get(site.name), pod))
      } else if (this.now >= pod.since + 5 * minute) this.remove(pod)
      else if (!wish.only && wish.notZones.length < 3 && !this.nodes.some(({ state }) => state === "Starting"))
        this.addNode(["a", "b", "c"].filter((zone) => !wish.notZones.includes(zone)))
    }
  }

  measure(tenant) {
    const serving = tenant.pods.filter(({ state }) => state === "active" || state === "draining")
    const active = serving.filter(({ state }) => state === "active").length
    return new Map(
      serving.map((pod) => {
        const isUsed = pod.state === "active" && this.isUsed(tenant)
        pod.cpuSeconds += isUsed ? 60 * Math.min(tenant.busy / active, pod.cores) : 0
        return [
          pod.name,
          this.hasMetrics
            ? { connections: Number(isUsed), cores: 2, cpuSeconds: pod.cpuSeconds, queries: 0 }
            : undefined,
        ]
      }),
    )
  }

  zonesOf({ pods }) {
    return new Set(pods.filter(({ state }) => state === "active").map(({ zone }) => zone)).size
  }

  /** As the tenant's own controller does. */
  keep(tenant) {
    const bounds =
      tenant.until > this.now ? { ...tenant.bounds, least: Math.max(tenant.bounds.least, 1) } : tenant.bounds
    if (this.isUsed(tenant) && !tenant.pods.some(({ state }) => state === "active" || state === "activating"))
      this.add(tenant)
    if (tenant.pods.length === 0 && bounds.least === 0) {
      Object.assign(tenant, { history: undefined, awakeSince: undefined })
      return void this.awake.delete(tenant)
    }
    const history = Scaling.observe(
      tenant.history,
      this.now,
      this.measure(tenant),
      bounds,
      Scaling.isWaking(tenant.pods, tenant.history),
    )
    tenant.history = history
    const moving = Drain.proceed(tenant.pods, this.now, history)
    const wanted = Scaling.decide(history, Drain.counted(tenant.pods).length, bounds)
    const scaling = moving.some(({ _tag }) => _tag !== "Evict") ? [] : Drain.scale(tenant.pods, wanted, history)
    // Not counting a replacement that is up already.
    const before = this.zonesOf({ pods: Drain.counted(tenant.pods) })
    for (const { _tag, pod, leaving } of [...moving, ...scaling]) {
      if (_tag === "Add") this.add(tenant, leaving)
      else if (_tag === "Evict") tenant.pods = tenant.pods.filter((other) => other !== pod)
      else Object.assign(pod, { state: _tag === "Drain" ? "draining" : "retired", since: this.now })
    }
    const left = Drain.counted(tenant.pods).filter(({ state }) => state === "active").length
    if (this.zonesOf(tenant) < Math.min(before, left))
      this.breaches.push(`${tenant.name} lost a zone at minute ${this.now / minute}`)
    if (before > 0 && left === 0 && this.isUsed(tenant))
      this.breaches.push(`${tenant.name} lost its last pod at minute ${this.now / minute}`)
    tenant.awakeSince = left > 0 ? (tenant.awakeSince ?? this.now) : undefined
  }

  /** As the fleet's controller does. */
  tend() {
    const { pods, now } = this
    for (const pod of pods)
      pod.usage = Scaling.usageOf(this.byName.get(pod.keyspace)?.history, pod.name, now - 3 * minute)
    this.needs = Machines.observe(this.needs, now, { nodes: this.nodes, pods }, 25)
    const wanted = Machines.wantedOf(this.needs, 3)
    const fleet = fleetOf(now, minute, Machines.withSurplus(this.nodes, pods, wanted), pods)
    const sizes = { least: small, most: { cores: 2, bytes: 2 * gibibyte } }
    const decided = plan(fleet, { parts: {}, maxMoving: rules.maxMoving, rollout: this.rollout, sizes })
    this.rollout = decided.rollout
    if (decided.isOutage) this.note("Outage")
    else this.machines = wanted
    for (const { pod, reason } of decided.removals) {
      this.remove(pod)
      this.note(reason, this.byName.get(pod.keyspace))
    }
    for (const pod of decided.strandings) {
      Object.assign(pod, { departure: undefined, strandedAt: now })
      this.note("GiveUp", this.byName.get(pod.keyspace))
    }
    for (const pod of decided.reprieves) pod.departure = undefined
    for (const { pod, departure } of decided.moves)
      this.note(Object.assign(pod, { departure }).departure.reason, this.byName.get(pod.keyspace))
    for (const { pod, size } of decided.resizes.filter(({ fits }) => fits)) {
      this.note(size.cores > pod.cores ? "Grow" : "Shrink", this.byName.get(pod.keyspace))
      Object.assign(pod, size)
    }
    const moving = pods.filter(({ departure }) => departure).map(({ keyspace }) => keyspace)
    if (moving.length > rules.maxMoving || new Set(moving).size < moving.length)
      this.breaches.push(`too many moved at minute ${now / minute}`)
    return fleetOf(
      now,
      minute,
      [...fleet.standings.values()].map(({ node }) => node),
      this.pods,
    ).standings
  }

  /** Keeps the minimum, and above it removes nodes that have been empty for ten minutes. Those that are cordoned or dead go once they are. */
  autoscale(standings) {
    for (const node of this.nodes)
      if (node.state === "Starting" && this.now >= node.usedAt + 2 * minute) node.state = "Ready"
    for (const node of this.nodes) if (standings.get(node.name)?.pods.length > 0) node.usedAt = this.now
    const ready = () => this.nodes.filter(({ state }) => state === "Ready").length
    for (const node of this.nodes.filter(
      ({ usedAt, state }) => state !== "Silent" && this.now >= usedAt + 10 * minute,
    )) {
      if (node.state === "Ready" && ready() <= this.machines) continue
      this.nodes = this.nodes.filter((other) => other !== node)
      this.note("RemoveNode")
    }
    while (this.nodes.filter(({ state }) => state !== "Leaving").length < this.machines) this.addNode()
  }

  work() {
    const { done, missed, started, waiting } = Schedule.next(this.tenants, this.now, rules.work)
    for (const tenant of done) Object.assign(tenant, { doneAt: this.now, until: undefined })
    for (const tenant of missed) tenant.until = undefined
    for (const tenant of started)
      this.awake.add(Object.assign(tenant, { startedAt: this.now, until: this.now + 7 * minute }))
    if ([...this.awake].filter(({ until }) => until).length > rules.work.concurrency)
      this.breaches.push("too many workers")
    if (waiting[0]) this.longestWait = Math.max(this.longestWait, this.now - Schedule.dueOf(waiting[0], rules.work))
  }

  runUntil(hour) {
    for (; this.now < hour * 60 * minute; this.now += minute) {
      this.arrive()
      this.work()
      for (const tenant of this.awake) this.keep(tenant)
      const standings = this.tend()
      this.keepWarm(standings)
      this.place(standings)
      this.autoscale(standings)
    }
  }

  /** How often each action was taken from this hour on. */
  since(hour) {
    const counts = {}
    for (const { at, action } of this.log) if (at >= hour * 60 * minute) counts[action] = (counts[action] ?? 0) + 1
    return counts
  }
}
