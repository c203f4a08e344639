import { appendFileSync } from "node:fs"
import { dirname } from "node:path"
import { Clock, Context, Effect, type Scope } from "effect"
import type { CloudCall, CloudResource } from "../control/Protocol.js"
import { Denials } from "../permissions/Denials.js"
import type { SandboxError } from "../SandboxError.js"
import * as Http from "../system/Http.js"
import { type Call, isMutating, type Method, Raw, Unfinished } from "./Api.js"
import * as Access from "./access/Access.js"
import type { Limit } from "./compute/Quotas.js"
import { Faults, refusals } from "./Faults.js"
import { regionIn } from "./Locations.js"
import { customerProject } from "./Projects.js"
import { caught, notFound, Refusal, replyOf } from "./Refusal.js"
import * as Services from "./Services.js"

export { otherToken } from "./iam/Tokens.js"
export { numberOf as projectNumberOf } from "./Projects.js"

/** An emulator of the Google Cloud APIs that the product uses, with faults and a journal. */
export class Gcp extends Context.Tag("@infra/sandbox/Gcp")<
  Gcp,
  {
    readonly endpoint: string
    readonly list: Effect.Effect<ReadonlyArray<CloudResource>>
    readonly calls: Effect.Effect<ReadonlyArray<CloudCall>>
    readonly faults: Faults
    readonly denials: Denials
    /** Changes one of Compute's quotas, for the project or for each of its regions. */
    readonly setQuota: (limit: Limit) => Effect.Effect<void>
  }
>() {}

interface Options {
  /** A file to which each call is appended as a line of JSON. Denials are logged beside it. */
  readonly journal?: string | undefined
}

/** Google's `wait` may come back unfinished at any time. Here it does after two seconds. */
const longPoll = { turns: 80, pause: "25 millis" } as const

const serviceOf = ({ action }: Method) => action.slice(0, action.indexOf("."))

const answer = (services: Services.Services, method: Method, call: Omit<Call, "now">) =>
  Effect.gen(function* () {
    for (let turn = 0; ; turn++) {
      const now = yield* Clock.currentTimeMillis
      services.settle(now)
      const result = caught(() => method.answer({ ...call, now }))
      if (result instanceof Refusal) return replyOf(serviceOf(method), result)
      if (result instanceof Raw) return result.reply
      if (!(result instanceof Unfinished)) return Http.json(200, result)
      if (turn === longPoll.turns) return Http.json(200, result.value)
      yield* Effect.sleep(longPoll.pause)
    }
  })

/** Needs no other program and no directory. An API's schema is read on the first call to it. */
export const start = ({ journal }: Options = {}): Effect.Effect<Gcp["Type"], SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const services = Services.make()
    const faults = new Faults()
    const denials = new Denials(journal && dirname(journal))
    const check = yield* Access.make(denials)
    const calls: Array<CloudCall> = []

    const endpoint = yield* Http.serve((request, response) =>
      Effect.gen(function* () {
        const { method: verb = "GET", url = "/", headers } = request
        const [path = "", ...search] = url.split("?")
        const bytes = yield* Http.bodyOf(request)
        const route = services.route(verb, path)
        if (!route) return replyOf("", notFound(`No API has the method ${verb} ${path}.`))
        const { method, params } = route
        const { action } = method
        const service = serviceOf(method)
        const identity = service === "oauth2" ? { caller: "host" as const } : caught(() => services.identify(headers))
        if (identity instanceof Refusal) return replyOf(service, identity)

        const fault = identity.caller === "host" ? faults.take(action) : undefined
        const query = new URLSearchParams(search.join("?"))
        const call = { ...identity, params, query, headers, bytes, fate: faults.fateOf(fault) }
        const refusal = (fault && refusals[fault]?.(service, action)) ?? check(action, path, call)
        const answered = refusal ? Effect.succeed(replyOf(service, refusal)) : answer(services, method, call)
        const reply = fault === "hang-before" ? undefined : yield* answered

        const outcome = { status: reply?.status ?? 0, mutating: isMutating(action), caller: identity.caller, fault }
        const entry = { service, action, region: regionIn(path), ...outcome }
        calls.push(entry)
        if (journal) appendFileSync(journal, `${JSON.stringify(entry)}\n`)
        if (fault === "lose-reply") response.destroy()
        return fault === "lose-reply" || fault === "hang-after" ? undefined : reply
      }),
    )

    return {
      endpoint,
      faults,
      denials,
      calls: Effect.sync(() => [...calls]),
      list: Effect.map(Clock.currentTimeMillis, (now) => {
        services.settle(now)
        return services
          .list()
          .filter(({ account }) => account !== customerProject)
          .map((found) => ({ cloud: "gcp", ...found }))
      }),
      setQuota: (limit) => Effect.sync(() => services.quotas.set(limit)),
    }
  })
