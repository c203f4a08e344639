import { Clock, Effect } from "effect"
import { equals } from "../../kube/Json.js"
import { CloudError, type CloudResource, type Found, type IdOf } from "../../ports/CloudResource.js"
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

/** Every live resource of the stand-in cloud, by id. */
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

export interface Traits {
  readonly purpose: string
  readonly wanted: unknown
  readonly settings?: (idOf: IdOf) => string
  /** The ids of what it depends on. */
  readonly uses?: (idOf: IdOf) => string
  /** The purpose of what goes with it, since it is of no use alone. */
  readonly takes?: string
  readonly uniqueName?: boolean
  readonly holdsData?: boolean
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

export const resourceOf = (simulation: Simulation, all: Map<string, MemoryResource>, traits: Traits): CloudResource => {
  const { purpose, wanted, uniqueName = false, holdsData = false } = traits

  const found = (id: string, resource: MemoryResource): Found => ({
    id,
    tag: resource.tag,
    updates: (idOf) => {
      const wanted = {
        configured: true,
        uses: traits.uses ? [traits.uses(idOf)] : [],
        settings: traits.settings?.(idOf),
      }
      const apply = change(`configure ${id}`, () => Object.assign(resource, wanted))
      const { configured, uses, settings } = resource
      return Effect.succeed(
        equals({ configured, uses, settings }, wanted) ? [] : [{ description: "configure it", apply }],
      )
    },
    delete: change(`delete ${id}`, () => {
      const users = [...all].filter(([, { uses }]) => uses.includes(id))
      const [user, { purpose: use = "" } = {}] = users.find(([, other]) => other.purpose !== traits.takes) ?? []
      if (resource.holdsFiles || use === "volume")
        return new CloudError({ kind: "NotEmpty", message: `${id} holds data` })
      if (user) return new CloudError({ kind: "InUse", message: `${id} is in use by ${user}` })
      for (const gone of [id, ...users.map(([other]) => other)]) all.delete(gone)
    }),
  })

  return {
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
          .filter(
            ([id, other]) =>
              (uniqueName ? id === claim.name : other.purpose === purpose) && (shownAt.get(other) ?? 0) <= now,
          )
          .map(([id, other]) => found(id, other)),
      ),
    create: ({ name, tag }) =>
      change(`create ${name}`, () => {
        if (uniqueName && all.has(name)) return new CloudError({ kind: "Unsettled", message: `${name} exists already` })
        // What still points to a lost one must not take the new one for it.
        const isTaken = (id: string) =>
          all.has(id) || (!uniqueName && [...all.values()].some(({ uses }) => uses.includes(id)))
        let id = name
        for (let copy = 2; isTaken(id); copy++) id = `${name}-${copy}`
        const resource = { purpose, tag, uses: [], configured: false }
        all.set(id, resource)
        shownAt.set(resource, Math.max(simulation.now() + visibilityMillis, simulation.staleUntil))
        return id
      }),
  }
}
