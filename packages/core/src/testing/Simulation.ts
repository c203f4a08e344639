import { createHash } from "node:crypto"
import type { Duration } from "effect"
import { Namespace } from "../kube/Builtin.js"
import type { JsonObject } from "../kube/Json.js"
import type { Resource } from "../kube/Kind.js"
import { keyOf, type Ref } from "../kube/Meta.js"
import type { LoopState } from "../runtime/Monitor.js"
import type { Fault, Injection } from "./Faults.js"
import { collectGarbage, react } from "./Housekeeping.js"
import { MemoryServer } from "./MemoryServer.js"
import { VirtualTime } from "./VirtualTime.js"

/** How things stand, in enough detail to tell whether two faults would do the same. */
export interface Situation {
  /** Differs whenever the time or any data does. */
  readonly world: string
  /** The uid of the scenario's subject, while it is being deleted. */
  readonly leaving: string | undefined
}

export interface Point {
  readonly label: string
  /** Whether it deletes a Kubernetes object. */
  readonly deletes: boolean
  /** The name of the controller whose reconcile made it. */
  readonly by: string | undefined
  /** Known only in a run that surveys. */
  readonly before?: Situation | undefined
  /** The world as its call left it, if it was the only one under way. */
  worldAfter?: string | undefined
}

const controlPlane = "the control plane"

/** A generator of numbers from 0 to 1 (xorshift32). */
const chanceOf = (seed: string): (() => number) => {
  let state = createHash("sha256").update(seed).digest().readUInt32BE() || 1
  return () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) / 2 ** 32
  }
}

/** All that outlives a process in one run: the time, the servers, the mocks' state, and what has happened. */
export class Simulation {
  readonly time: VirtualTime
  readonly loops = new Set<LoopState>()
  readonly servers = new Map<string, MemoryServer>()
  readonly systems = new Map<string, unknown>()
  /** What the user last asked each object to be. */
  readonly manifests = new Map<string, JsonObject>()
  /** The side effects so far. */
  readonly points: Array<Point> = []
  readonly trace: Array<string> = []
  readonly defects: Array<string> = []
  /** What somebody else created under a name that was about to be deleted. */
  readonly strangers: Array<{
    readonly server: MemoryServer
    readonly resource: Resource
    readonly ref: Ref
    readonly uid: string
  }> = []
  /** When something last changed. */
  activeAt: number
  /** Until when new things are slow to show. */
  staleUntil = 0
  injection: (Injection & { readonly strike: () => void }) | undefined
  /** Set to have each side effect's situation recorded. */
  survey: (() => Situation) | undefined
  /** Past this many side effects the run is taken to be endless, and every process is stopped at its next. */
  budget = Number.POSITIVE_INFINITY
  private startedAt: number
  private callsUnderWay = 0
  private readonly reactingTo: Array<MemoryServer> = []

  constructor(
    readonly seed: string,
    now?: number,
  ) {
    const reconcilesUnderWay = () => [...this.loops].reduce((sum, loop) => sum + loop.running().length, 0)
    this.time = new VirtualTime(chanceOf(seed), reconcilesUnderWay, now)
    this.startedAt = this.now()
    this.activeAt = this.startedAt
  }

  now(): number {
    return this.time.unsafeCurrentTimeMillis()
  }

  get exhausted(): boolean {
    return this.points.length > this.budget
  }

  server(name: string = controlPlane): MemoryServer {
    return this.servers.get(name) ?? this.adopt(new MemoryServer(name, () => this.now()))
  }

  react(server: MemoryServer, delay: Duration.DurationInput, act: () => void): void {
    this.reactingTo.push(server)
    react(server, this.time, delay, act)
  }

  /** For each reaction to a server that still exists, that server's name. */
  reactions(): ReadonlyArray<string> {
    return this.reactingTo.flatMap((server) => (this.servers.get(server.name) === server ? server.name : [])).sort()
  }

  /** Another simulation with the same time and data. It has no process, timer or reaction of this one. */
  copy(): Simulation {
    const copy = new Simulation(this.seed, this.now())
    for (const server of this.servers.values()) copy.adopt(server.copy(() => copy.now()))
    for (const [name, state] of structuredClone(this.systems)) copy.systems.set(name, state)
    for (const [key, manifest] of this.manifests) copy.manifests.set(key, manifest)
    copy.points.push(...this.points)
    return copy
  }

  /** Starts the trace afresh, with its times counted from now. */
  beginTrace(): void {
    this.trace.length = 0
    this.startedAt = this.now()
  }

  note(line: string): void {
    this.trace.push(`${((this.now() - this.startedAt) / 1000).toFixed(3).padStart(9)}s  ${line}`)
  }

  /** Records that a process is at a side effect, and gives the fault that strikes there. */
  reach(point: Point): Fault | undefined {
    const injection = this.injection?.at === this.points.length ? this.injection : undefined
    this.points.push({ ...point, before: this.survey?.() })
    this.activeAt = this.now()
    if (this.exhausted) return "crash-before"
    injection?.strike()
    this.note(injection ? `${point.label}   <-- ${injection.fault}` : point.label)
    return injection?.fault
  }

  /** Records that the call of the side effect just reached begins, and gives the function that records its end. */
  beginCall(): () => void {
    const point = this.points.at(-1)
    this.callsUnderWay++
    return () => {
      const alone = --this.callsUnderWay === 0 && point === this.points.at(-1)
      if (point && alone) point.worldAfter = this.survey?.().world
    }
  }

  replace(server: MemoryServer, resource: Resource, ref: Ref): void {
    const old = server.find(resource, ref)
    // What has finalizers, or contents, does not go at a stroke.
    if (!old || old.metadata.finalizers || resource.kind === "Namespace") return
    if (ref.namespace && server.find(Namespace, { name: ref.namespace })?.metadata.deletionTimestamp) return
    server.remove(resource, old)
    const { uid } = server.create(resource, { ...old, metadata: { name: ref.name, namespace: ref.namespace } }).metadata
    this.strangers.push({ server, resource, ref, uid })
    this.note(`(somebody else creates a ${resource.kind} ${keyOf(ref)})`)
  }

  private adopt(server: MemoryServer): MemoryServer {
    this.servers.set(server.name, server)
    server.listen(({ resource }) => {
      if (resource.kind !== "Event" && resource.kind !== "Lease") this.activeAt = this.now()
    })
    this.react(server, "1 second", () => collectGarbage(server))
    return server
  }
}
