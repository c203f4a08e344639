import { Effect, type Scope } from "effect"
import { Programs } from "../programs/Programs.js"
import { SandboxError } from "../SandboxError.js"
import type { Directory } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Processes from "../system/Processes.js"
import { loopback, reservePort } from "../system/Sockets.js"
import * as Arn from "./Arn.js"
import type { Request } from "./Call.js"
import type { Principal } from "./Policy.js"
import type * as Sdk from "./Sdk.js"
import { textOf } from "./Xml.js"

/** The emulator itself, with no rules in the way. */
export interface Moto {
  readonly send: (request: Request) => Effect.Effect<Http.Reply, SandboxError>
  /** For SDK calls in the account and region of a caller. */
  readonly as: (caller: Omit<Sdk.Target, "endpoint">) => Sdk.Target
  /** For SDK calls in any account. */
  readonly enter: (account: string, region: string) => Effect.Effect<Sdk.Target, SandboxError>
  /** A key that moto did not issue is a user of the default account, named after the key. */
  readonly principalOf: (accessKey: string) => Effect.Effect<Principal, SandboxError>
}

/** Headers that describe one hop's framing, and would be wrong for a body that was buffered or changed. */
const framing = ["connection", "content-length", "expect", "keep-alive", "transfer-encoding"]
const without = <A>(headers: Record<string, A>, names: ReadonlyArray<string>) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)))

/** Remembers the answers, but not the failures. */
const remembered = <A>(ask: (key: string) => Effect.Effect<A, SandboxError>) => {
  const answers = new Map<string, A>()
  return (key: string) =>
    Effect.suspend(() => Effect.fromNullable(answers.get(key))).pipe(
      Effect.orElse(() => Effect.tap(ask(key), (answer) => answers.set(key, answer))),
    )
}

const clientOf = (endpoint: string): Moto => {
  const send: Moto["send"] = ({ method, url, headers, body }) =>
    Http.send(`${endpoint}/${url.replace(/^\//, "")}`, {
      method,
      body,
      headers: { ...without(headers, framing), "content-length": body.length },
    }).pipe(
      // The reply to a HEAD has no body: its length is the object's size.
      Effect.map((reply) => ({
        ...reply,
        headers: without(reply.headers, method === "HEAD" ? ["connection"] : framing),
      })),
    )

  const askSts = (accessKey: string, form: Readonly<Record<string, string>>, field: string) =>
    Effect.gen(function* () {
      const headers = {
        authorization: `AWS4-HMAC-SHA256 Credential=${accessKey}/20200101/us-east-1/sts/aws4_request, Signature=0`,
        "content-type": "application/x-www-form-urlencoded",
      }
      const body = Buffer.from(new URLSearchParams({ ...form, Version: "2011-06-15" }).toString())
      const text = textOf((yield* send({ method: "POST", url: "/", headers, body })).body, field)
      return text ?? (yield* new SandboxError({ message: `moto's answer to ${form.Action} has no ${field}` }))
    })

  const keyIn = remembered((account) => {
    const form = { Action: "AssumeRole", RoleArn: `arn:aws:iam::${account}:role/sandbox`, RoleSessionName: "sandbox" }
    return askSts("SANDBOX", form, "AccessKeyId")
  })

  return {
    send,
    as: ({ accessKey, region }) => ({ endpoint, accessKey, region }),
    enter: (account, region) => Effect.map(keyIn(account), (accessKey) => ({ endpoint, accessKey, region })),
    principalOf: remembered((accessKey) =>
      Effect.map(askSts(accessKey, { Action: "GetCallerIdentity" }, "Arn"), (arn) => ({
        account: Arn.parse(arn)?.account ?? "",
        arn: arn.replace(/:sts::(\d+):user\/moto$/, `:iam::$1:user/${accessKey}`),
      })),
    ),
  }
}

export const start: Effect.Effect<Moto, SandboxError, Directory | Programs | Scope.Scope> = Effect.gen(function* () {
  const port = yield* reservePort
  const child = yield* Processes.start({
    name: "moto",
    program: (yield* Programs)("moto_server"),
    args: ["-H", loopback, "-p", String(port)],
    env: { MOTO_EC2_LOAD_DEFAULT_AMIS: "false", PYTHONNOUSERSITE: "1" },
  })
  const endpoint = `http://${loopback}:${port}`
  yield* child.ready(Http.isOk(`${endpoint}/moto-api/`))
  return clientOf(endpoint)
})
