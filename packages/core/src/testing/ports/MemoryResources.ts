import { Clock, Effect } from "effect"
import { equals } from "../../kube/Json.js"
import {
  type Claim,
  CloudError,
  type CloudResource,
  type Found,
  type IdOf,
  Operation,
  type Progress,
} from "../../ports/CloudResource.js"
import { sideEffect } from "../Process.js"
import type { Simulation } from "../Simulation.js"
import { World } from "../World.js"

/** A resource of the stand-in cloud. A test may change it, as somebody with a console could. */
export interface MemoryResource {
  readonly purpose: string
  /** The owner tag. */
  tag: string | undefined
  /** The ids that it depends on, and which can't be deleted before it. */
  uses: ReadonlyArray<string>
  /** Whether it has its settings, which take a second call. */
  configured: boolean
  holdsFiles?: boolean
  /** What it was last set to, such as a record's target or, for a consumer's `connection`, its state. */
  settings?: string | undefined
}

/**
 * Every live resource of the stand-in cloud, by id. A test makes creates fail by adding a `quota` with their purpose as
 * its tag. With the settings `once`, it goes with the first failure.
 */
export const resources: Effect.Effect<Map<string, MemoryResource>, never, World> = World.state(
  "the cloud",
  () => new Map(),
)

const failures = {
  replyLost: new CloudError({ kind: "Unavailable", message: "the connection was cut" }),
  throttled: new CloudError({ kind: "Throttled", message: "too many requests" }),
}

const visibilityMillis = 2_000
const shownAt = new WeakMap<MemoryResource, number>()

/** Whether it is old enough for every part of the cloud to know of it. */
export const shows = (resource: MemoryResource, now: number): boolean => (shownAt.get(resource) ?? 0) <= now

/** What a real cloud keeps in a resource's tags and address. */
interface Origin {
  readonly claim: Claim
  readonly resource: CloudResource
  readonly home: Traits["home"]
}

const origins = new WeakMap<MemoryResource, Origin>()

/** Undefined for what a test has added. */
export const originOf = (resource: MemoryResource): Origin | undefined => origins.get(resource)

export interface Traits {
  /** Where an inventory finds it. Without a region it is global. */
  readonly home?: { readonly account?: string; readonly region?: string }
  readonly purpose: string
  readonly wanted: unknown
  readonly settings?: (idOf: IdOf) => string
  /** The ids of what it depends on. */
  readonly uses?: (idOf: IdOf) => string
  /** The purpose of what goes with it, since it is of no use alone. */
  readonly takes?: string
  readonly uniqueName?: boolean
  readonly holdsData?: boolean
  /** Whether it is changed by operations, one at a time. */
  readonly slow?: boolean
  /** The settings that it has from its creation, for what takes no second call. */
  readonly whole?: string
}

/** One call that changes the cloud. */
export const change = <A>(label: string, make: () => A | CloudError): Effect.Effect<A, CloudError> =>
  sideEffect(
    `${label} in the cloud`,
    Effect.suspend(() => {
      const result = make()
      return result instanceof CloudError ? result : Effect.succeed(result)
    }),
    failures,
  )

const operationMillis = 600

type Operations = Map<string, { readonly target: string; readonly progress: Progress }>

/** These outlive a process, but are no part of the state that runs are compared by. */
const operations = new WeakMap<Simulation, Operations>()

export const resourceOf = (simulation: Simulation, all: Map<string, MemoryResource>, traits: Traits): CloudResource => {
  const { purpose, wanted, uniqueName = false, holdsData = false, slow = false } = traits
  const known: Operations = operations.get(simulation) ?? new Map()
  operations.set(simulation, known)

  /** Does the work now, or else as an operation. */
  const carryOut = (target: string, work: () => CloudError | undefined, name = `operation ${known.size}`) => {
    if (!slow) return work()
    if ([...known.values()].some((other) => other.target === target && other.progress === "Running"))
      return new CloudError({ kind: "Unsettled", message: `${target} is busy with another operation` })
    known.set(name, { target, progress: "Running" })
    simulation.time.after(operationMillis, () => void known.set(name, { target, progress: work() ?? "Done" }))
    return new Operation(name)
  }

  const remove = (id: string) => {
    const users = [...all].filter(([, { uses }]) => uses.includes(id))
    const [user, { purpose: use = "" } = {}] = users.find(([, other]) => other.purpose !== traits.takes) ?? []
    if (all.get(id)?.holdsFiles || use === "volume" || use === "file")
      return new CloudError({ kind: "NotEmpty", message: `${id} holds data` })
    if (user) return new CloudError({ kind: "InUse", message: `${id} is in use by ${user}` })
    for (const gone of [id, ...users.map(([other]) => other)]) all.delete(gone)
  }

  const takeBackIfOverQuota = (id: string) => {
    const [quota, { settings = "" } = {}] =
      [...all].find(([, other]) => other.purpose === "quota" && other.tag === purpose) ?? []
    if (!quota) return undefined
    if (settings === "once") all.delete(quota)
    all.delete(id)
    return new CloudError({ kind: "Quota", message: `the quota for a ${purpose} is used up` })
  }

  const found = (id: string, resource: MemoryResource): Found => ({
    id,
    tag: resource.tag,
    updates: (idOf) => {
      const wanted = {
        configured: true,
        uses: traits.uses ? [traits.uses(idOf)] : [],
        settings: traits.whole ?? traits.settings?.(idOf),
      }
      const apply = change(`configure ${id}`, () => carryOut(id, () => void Object.assign(resource, wanted)))
      const { configured, uses, settings } = resource
      return Effect.succeed(
        equals({ configured, uses, settings }, wanted) ? [] : [{ description: "configure it", apply }],
      )
    },
    delete: change(`delete ${id}`, () => carryOut(id, () => remove(id))),
  })

  const self: CloudResource = {
    purpose,
    noun: purpose,
    wanted,
    uniqueName,
    holdsData,
    consistencyWindow: "1 minute",
    // It ignores filters, as some emulators do, so that it is the protocol that has to compare tags.
    observe: (claim) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...all]
          .filter(([id, other]) => (uniqueName ? id === claim.name : other.purpose === purpose) && shows(other, now))
          .map(([id, other]) => found(id, other)),
      ),
    progress: slow ? (name) => Effect.sync(() => known.get(name)?.progress ?? "Forgotten") : undefined,
    create: (claim, _, request) =>
      change(`create ${claim.name}`, () => {
        const { name, tag } = claim
        if (known.has(request)) return { id: name, operation: new Operation(request) }
        if (uniqueName && all.has(name)) return new CloudError({ kind: "Unsettled", message: `${name} exists already` })
        // What still points to a lost one must not take the new one for it.
        const isTaken = (id: string) =>
          all.has(id) || (!uniqueName && [...all.values()].some(({ uses }) => uses.includes(id)))
        let id = name
        for (let copy = 2; isTaken(id); copy++) id = `${name}-${copy}`
        const resource = {
          purpose,
          tag,
          uses: [],
          configured: false,
          ...(traits.whole && { configured: true, settings: traits.whole }),
        }
        all.set(id, resource)
        origins.set(resource, { claim, resource: self, home: traits.home })
        shownAt.set(resource, Math.max(simulation.now() + visibilityMillis, simulation.staleUntil))
        const started = carryOut(id, () => takeBackIfOverQuota(id), request)
        return started instanceof Operation ? { id, operation: started } : (started ?? id)
      }),
  }
  return self
}
