import { Effect } from "effect"
import type { Denials } from "../../permissions/Denials.js"
import * as Published from "../../permissions/Published.js"
import { attempt, type SandboxError } from "../../SandboxError.js"
import { allows, type Request, type Statement, understood } from "../../storage/AwsPolicy.js"
import type { Reply } from "../../system/Http.js"
import * as Arn from "../Arn.js"
import type { Call } from "../Call.js"
import { denial } from "../Faults.js"
import * as Key from "../Key.js"
import type { Moto } from "../Moto.js"
import * as Policy from "../Policy.js"
import type { Refusal } from "../Rule.js"
import { textOf } from "../Xml.js"
import { type Context, operations, requestTagsOf } from "./Operations.js"
import * as Resources from "./Resources.js"

/** The host's ambient key. It, and the sessions assumed with it, tell the host's calls from others. */
export const hostAccessKey = "SANDBOXHOST000000000"

/** The same with only the right to read. */
export const readerAccessKey = "SANDBOXREADER0000000"

/** The quota exporter's. */
export const quotasAccessKey = "SANDBOXQUOTAS0000000"

type Statements = ReadonlyArray<Statement>

interface Grant {
  readonly own: Statements
  /** Those of any role that it assumes. */
  readonly assumed: Statements
}

/** Holds those keys to the published policies. Any other may do all that the rules let it. */
export interface Access {
  readonly isJudged: (accessKey: string) => boolean
  readonly check: (call: Call) => Effect.Effect<void, Refusal | SandboxError>
  /** Learns of new sessions, and of identities with a boundary. */
  readonly observe: (call: Call, reply: Reply) => void
  /** The most that a user or a role may do, if it was made with the published boundary. */
  readonly boundaryOf: (arn: string) => Statements | undefined
}

const load = (...names: ReadonlyArray<string>) =>
  attempt("read the published IAM policies", () =>
    names.flatMap((name) => understood(Published.read("aws", `${name}.json`))),
  )

const keyed = (prefix: string, tags: ReadonlyArray<readonly [string | undefined, string | undefined]>): Context =>
  Object.fromEntries(tags.map(([key, value]) => [`${prefix}/${key}`.toLowerCase(), value]))

/** Within an account, a key's policy that names the caller is enough. */
const isLent = (call: Call, moto: Moto, caller: Policy.Principal, resource: string) =>
  Effect.gen(function* () {
    const key = call.service === "kms" && resource !== "*" ? yield* Key.find(call, moto, resource) : undefined
    if (!key || Arn.parse(key.arn)?.account !== caller.account) return false
    return yield* Key.allows(key, [call.action], (name) => Policy.names(name, caller))
  })

/** Tags are looked up only if they can matter, since that takes calls. No published `Deny` depends on them. */
const permits = (call: Call, moto: Moto, caller: Policy.Principal, statements: Statements, request: Request) =>
  Effect.gen(function* () {
    const isAllowed = (some: Statements, context: Context) =>
      allows(some, { ...request, context: { ...request.context, ...context } })
    if (isAllowed(statements, {})) return true
    const tags = yield* Resources.tagsOf(call, moto, request.resource)
    // It goes on to be told that the resource does not exist, if it could have been allowed.
    if (!tags)
      return isAllowed(
        statements.map(({ Condition, ...rest }) => rest),
        {},
      )
    const pairs = tags.map(({ Key, Value }) => [Key, Value] as const)
    return (
      isAllowed(statements, keyed("aws:resourcetag", pairs)) || (yield* isLent(call, moto, caller, request.resource))
    )
  })

/** The first thing that the statements do not allow, in IAM's words. */
const objectionTo = (call: Call, moto: Moto, statements: Statements) =>
  Effect.gen(function* () {
    const caller = yield* moto.principalOf(call.accessKey)
    const refused = `User: ${caller.arn} is not authorized to perform:`
    const needs = operations.get(`${call.service}:${call.action}`)
    if (!needs) return `${refused} ${call.service}:${call.action} because the sandbox does not know what it needs`
    const shared = { "aws:principalaccount": caller.account, ...keyed("aws:requesttag", requestTagsOf(call)) }
    for (const { action, on, context: own } of needs) {
      const resources = yield* Effect.forEach(on(call, caller.account), (arn) => Resources.resolve(call, moto, arn))
      for (const resource of resources.flat()) {
        const context = { ...shared, "aws:resourceaccount": Arn.parse(resource)?.account || undefined, ...own?.(call) }
        if (yield* permits(call, moto, caller, statements, { action, resource, context })) continue
        return `${refused} ${action} on resource: ${resource} because the published policies do not allow it`
      }
    }
    return undefined
  })

export const make = (moto: Moto, denials: Denials): Effect.Effect<Access, SandboxError> =>
  Effect.gen(function* () {
    const [host, boundary] = [yield* load("host"), yield* load("boundary")]
    const grantOf = (assumed: Statements): Grant => ({ own: [...host, ...assumed], assumed })
    const grants = new Map<string | undefined, Grant>([
      [hostAccessKey, grantOf(yield* load("read", "write", "peering", "require-boundary"))],
      [readerAccessKey, grantOf(yield* load("read"))],
      [quotasAccessKey, grantOf(yield* load("quotas"))],
    ])
    const bounded = new Map<string | undefined, boolean>()
    return {
      isJudged: (accessKey) => grants.has(accessKey),
      check: (call) =>
        Effect.gen(function* () {
          const grant = grants.get(call.accessKey)
          const objection = grant && (yield* objectionTo(call, moto, grant.own))
          if (!objection) return
          denials.add(objection)
          return yield* denial(call, objection)
        }),
      observe: ({ accessKey, action, params }, { status, body }) => {
        if (status !== 200) return
        const assumed = grants.get(accessKey)?.assumed
        if (action === "AssumeRole" && assumed) grants.set(textOf(body, "AccessKeyId"), { own: assumed, assumed })
        if (action === "CreateRole" || action === "CreateUser")
          bounded.set(textOf(body, "Arn"), /\/infra-provider-boundary$/.test(params.get("PermissionsBoundary") ?? ""))
      },
      boundaryOf: (arn) => (bounded.get(arn) ? boundary : undefined),
    }
  })
