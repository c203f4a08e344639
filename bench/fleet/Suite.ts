import { kinds } from "@infra/core/internal"
import { Effect, Record as Records, Schema } from "effect"
import * as Child from "../harness/Child.js"
import { rounded } from "../harness/Samples.js"
import * as Server from "../harness/Server.js"
import { type Suite, say } from "../harness/Suite.js"
import * as Audit from "./Audit.js"
import * as Hosts from "./Hosts.js"
import { Address, latency } from "./Kinds.js"
import * as Phases from "./Phases.js"
import * as Tenants from "./Tenants.js"

interface Course {
  readonly small: Tenants.Size
  readonly large: Tenants.Size
  readonly idleSeconds: number
  readonly changeSeconds: number
}

const full: Course = {
  small: { clusters: 500, networks: 10 },
  large: { clusters: 5000, networks: 100 },
  idleSeconds: 300,
  changeSeconds: 30,
}

const brief: Course = {
  small: { clusters: 50, networks: 1 },
  large: { clusters: 200, networks: 4 },
  idleSeconds: 3,
  changeSeconds: 3,
}

/** The limits are for the full rate. Where the machine cannot carry that, the light one shows what is left. */
const rates = { full: 100, light: 20 }

const limits = { residentMB: 500, growth: 1.3, queueWaitSeconds: 1 }

const told = <A, E, R>(name: string, phase: Effect.Effect<A, E, R>) =>
  Effect.tap(phase, (figures) => say(`  ${name} ${JSON.stringify(figures)}`))

/** An API server, a world and a leader of its own, with a fleet of this size made Ready. */
const found = (size: Tenants.Size) =>
  Effect.gen(function* () {
    const server = yield* Server.start(kinds)
    const world = yield* Child.start({
      ...Child.node("fleet/world/main"),
      env: { NODE_OPTIONS: "--max-old-space-size=4096" },
    })
    const address = yield* Schema.decode(Schema.parseJson(Address))(yield* world.line)
    const rig = { size, server, world, tenants: yield* Tenants.make(server, size) }
    const startHost = Hosts.start(server, address)
    const leader = yield* Effect.tap(startHost, ({ elected }) => elected)
    const creation = yield* told(`creating ${size.clusters}`, Phases.create(rig, leader))
    return { rig, startHost, leader, creation, audit: Audit.check(server, address, size) }
  })

/** Ends the leader, makes one second's changes while there is none, and goes on changing from the next one's election. */
const succeed = <E, R>(
  rig: Phases.Rig,
  leader: Hosts.Host,
  how: { readonly signal: NodeJS.Signals; readonly next: Effect.Effect<Hosts.Host, E, R>; readonly load: Phases.Load },
) =>
  Effect.gen(function* () {
    const endedAt = performance.now()
    process.kill(leader.child.pid, how.signal)
    yield* Effect.ignore(leader.child.death)
    yield* Effect.replicateEffect(rig.tenants.change, how.load.perSecond)
    const host = yield* how.next
    const leaderlessSeconds = rounded(((yield* host.elected) - endedAt) / 1000)
    const figures = { leaderlessSeconds, ...(yield* Phases.change(rig, host, how.load)) }
    yield* say(`  after ${how.signal} ${JSON.stringify(figures)}`)
    return { host, figures }
  })

const runSmall = ({ small, changeSeconds }: Course) =>
  Effect.gen(function* () {
    const { rig, leader, creation, audit } = yield* found(small)
    const steady = yield* told(
      "changing",
      Phases.change(rig, leader, { perSecond: rates.full, seconds: changeSeconds / 3 }),
    )
    yield* audit
    return { ...small, creation, steady, liveHeapMB: Phases.megabytes(yield* leader.liveHeapBytes) }
  }).pipe(Effect.scoped)

const runLarge = ({ large, idleSeconds, changeSeconds: seconds }: Course) =>
  Effect.gen(function* () {
    const { rig, startHost, leader, creation, audit } = yield* found(large)
    const load = { perSecond: rates.full, seconds }
    const lightLoad = { perSecond: rates.light, seconds }
    const idle = yield* told("idle", Phases.idle(rig, leader, idleSeconds))
    // It sees these changes while it stands by, as a real one sees all of its leader's.
    const standby = yield* Effect.tap(startHost, ({ standing }) => Effect.zipRight(standing, Effect.sleep("3 seconds")))
    const light = yield* told("changing", Phases.change(rig, leader, lightLoad))
    const steady = yield* told("changing", Phases.change(rig, leader, load))
    const liveHeapMB = yield* told("live heap", Effect.map(leader.liveHeapBytes, Phases.megabytes))
    const failover = yield* succeed(rig, leader, { signal: "SIGKILL", next: Effect.succeed(standby), load })
    const restart = yield* succeed(rig, failover.host, { signal: "SIGTERM", next: startHost, load })
    const lightRestart = yield* succeed(rig, restart.host, { signal: "SIGTERM", next: startHost, load: lightLoad })
    yield* audit
    const worldMB = Phases.megabytes(rig.world.residentBytes())
    return {
      ...large,
      creation,
      idle,
      steady,
      failover: failover.figures,
      restart: restart.figures,
      light,
      lightRestart: lightRestart.figures,
      liveHeapMB,
      worldMB,
    }
  }).pipe(Effect.scoped)

type Small = Effect.Effect.Success<ReturnType<typeof runSmall>>

const costsOf = ({ creation: { perCluster }, steady }: Small) => ({
  cpuToCreate: perCluster.cpuMillis,
  requestsToCreate: perCluster.requests,
  resident: perCluster.residentKB,
  cpuToChange: steady.cpuSeconds / steady.changes,
})

export const suite: Suite = ({ quick }) =>
  Effect.gen(function* () {
    const course = quick ? brief : full
    const [small, large] = [yield* runSmall(course), yield* runLarge(course)]
    const growth = Records.map(costsOf(large), (cost, name) => rounded(cost / costsOf(small)[name]))
    const { creation, idle, steady, failover, restart, light, lightRestart } = large
    const peakMB = Math.max(steady.peakMB, failover.peakMB, restart.peakMB, lightRestart.peakMB)
    const phases = [creation, idle, steady, failover, restart, light, lightRestart]
    const failedRuns = phases.reduce((total, phase) => total + phase.failedRuns, 0)
    const misses = [
      peakMB >= limits.residentMB && `the fleet's host peaks at ${peakMB} MB`,
      ...Object.entries(growth).map(
        ([name, ratio]) => ratio > limits.growth && `the fleet's ${name} grows ${ratio} times`,
      ),
      ...Object.entries({ steady, failover, restart }).map(
        ([name, { worstQueueWaitP99Seconds: p99 }]) =>
          p99 >= limits.queueWaitSeconds && `the fleet's p99 queue wait is ${p99} s (${name})`,
      ),
      idle.writes > 0 && `the idle fleet made ${idle.writes} writes`,
      failedRuns > 0 && `${failedRuns} of the fleet's reconciles failed`,
    ].filter((miss) => miss !== false)
    const longestStallMillis = Math.max(...phases.map((phase) => phase.longestStallMillis))
    return { figures: { peakMB, growth, longestStallMillis, latencyMillis: latency, small, large }, misses }
  })
