import { appendFileSync } from "node:fs"
import * as path from "node:path"
import { Context, Effect, identity, type Scope } from "effect"
import type { CloudCall, CloudResource, Fault } from "../control/Protocol.js"
import { Denials } from "../permissions/Denials.js"
import type { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import { Directory } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import { cloudVariables } from "../system/Processes.js"
import * as Access from "./access/Access.js"
import * as Call from "./Call.js"
import { Faults, refusals } from "./Faults.js"
import * as Inventory from "./inventory/index.js"
import * as Moto from "./Moto.js"
import * as Rule from "./Rule.js"
import { makeRules } from "./rules/index.js"
import { textOf } from "./Xml.js"

/** moto behind the strict layer, which adds rules, the published policies, faults and a journal. */
export class Aws extends Context.Tag("@infra/sandbox/Aws")<
  Aws,
  {
    readonly endpoint: string
    readonly list: Effect.Effect<ReadonlyArray<CloudResource>, SandboxError>
    readonly calls: Effect.Effect<ReadonlyArray<CloudCall>>
    readonly faults: Faults
    readonly denials: Denials
    /** For what judges a pod's access. Its calls pass no rule, and are in no journal. */
    readonly backdoor: {
      readonly moto: Moto.Moto
      /** Those that have been written to. */
      readonly accounts: () => ReadonlyArray<string>
      /** The secret of a key that IAM or STS has issued. */
      readonly secretOf: (accessKey: string) => string | undefined
      readonly boundaryOf: Access.Access["boundaryOf"]
    }
  }
>() {}

export { hostAccessKey, quotasAccessKey } from "./access/Access.js"

const unsigned = new Rule.Refusal({ status: 403, code: "MissingAuthenticationToken", message: "Sign the request." })

const makeJournal = Effect.map(Directory, ({ logs }) => {
  const calls: Array<CloudCall> = []
  return {
    calls: Effect.sync(() => [...calls]),
    add: (call: CloudCall) => {
      calls.push(call)
      appendFileSync(path.join(logs, "aws-calls.jsonl"), `${JSON.stringify(call)}\n`)
    },
  }
})

/** Answers calls by the rules, and remembers where they went. */
const makeBackend = (moto: Moto.Moto) =>
  Effect.gen(function* () {
    const rules = makeRules()
    const places = new Map<string, Inventory.Place>()
    const secrets = new Map<string | undefined, string | undefined>()
    // A rule looks and then acts, and the inventory reads in many steps: no write may come between.
    const exclusive = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const visit = ({ accessKey, region, service }: Pick<Call.Call, "accessKey" | "region" | "service">) =>
      Effect.gen(function* () {
        const { account } = yield* moto.principalOf(accessKey)
        places.set(`${account}/${region}/${service}`, { ...(yield* moto.enter(account, region)), account, service })
      })
    const list = exclusive(Effect.suspend(() => Inventory.list([...places.values()])))

    // moto loads a service on its first call, which takes seconds: for those that every Network needs, have that done
    // while the rest starts.
    const user = { accessKey: cloudVariables.AWS_ACCESS_KEY_ID, region: cloudVariables.AWS_REGION }
    const visits = Effect.forEach(["ec2", "s3", "iam"], (service) => visit({ ...user, service }))
    yield* Effect.forkScoped(Effect.ignoreLogged(Effect.zipRight(visits, list)))

    const answer = (call: Call.Call) =>
      Rule.answer(rules, call, moto).pipe(
        Effect.tap(({ status }) => (status < 300 && Call.isMutating(call) ? visit(call) : Effect.void)),
        Effect.tap(({ body }) => {
          if (/^(CreateAccessKey|AssumeRole)/.test(call.action))
            secrets.set(textOf(body, "AccessKeyId"), textOf(body, "SecretAccessKey"))
        }),
        Call.isMutating(call) ? exclusive : identity,
      )
    const accounts = () => [...new Set([...places.values()].map(({ account }) => account))]
    return { answer, list, backdoor: { moto, accounts, secretOf: (accessKey: string) => secrets.get(accessKey) } }
  })

export const start: Effect.Effect<Aws["Type"], SandboxError, Directory | Programs | Scope.Scope> = Effect.gen(
  function* () {
    const moto = yield* Moto.start
    const backend = yield* makeBackend(moto)
    const journal = yield* makeJournal
    const faults = new Faults()
    const denials = new Denials((yield* Directory).logs)
    const access = yield* Access.make(moto, denials)

    const answer = (call: Call.Call, fault: Fault | undefined) => {
      const refuse = (refusal: Rule.Refusal) => Effect.succeed(Rule.replyOf(call.service, refusal))
      const injected = fault && refusals[fault]?.(call)
      if (injected) return refuse(injected)
      return access.check(call).pipe(Effect.zipRight(backend.answer(call)), Effect.catchTag("Refusal", refuse))
    }

    const endpoint = yield* Http.serve((request, response) =>
      Effect.gen(function* () {
        const { method = "GET", url = "/", headers } = request
        const call = Call.parse({ method, url, headers, body: yield* Http.bodyOf(request) })
        if (!call) return Rule.replyOf("sts", unsigned)
        const { service, action, region } = call
        const caller = access.isJudged(call.accessKey) ? "host" : "other"
        const fault = caller === "host" ? faults.take(action) : undefined
        const reply = fault === "hang-before" ? undefined : yield* answer(call, fault)
        if (reply) access.observe(call, reply)
        const status = reply?.status ?? 0
        journal.add({ service, action, region, status, mutating: Call.isMutating(call), caller, fault })
        if (fault === "lose-reply") response.destroy()
        return fault === "lose-reply" || fault === "hang-after" ? undefined : reply
      }),
    )
    const backdoor = { ...backend.backdoor, boundaryOf: access.boundaryOf }
    return { endpoint, list: backend.list, calls: journal.calls, faults, denials, backdoor }
  },
)
