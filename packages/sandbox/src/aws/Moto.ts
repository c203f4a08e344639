import { Effect, type Scope } from "effect"
import { Programs } from "../programs/Programs.js"
import { SandboxError } from "../SandboxError.js"
import type { Directory } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Processes from "../system/Processes.js"
import { loopback, reservePort } from "../system/Sockets.js"
import type { Request } from "./Call.js"
import type * as Sdk from "./Sdk.js"
import { textOf } from "./Xml.js"

/** The emulator itself, with no rules in the way. */
export interface Moto {
  readonly send: (request: Request) => Effect.Effect<Http.Reply, SandboxError>
  /** For SDK calls in the account and region of a caller. */
  readonly as: (caller: Omit<Sdk.Target, "endpoint">) => Sdk.Target
  readonly accountOf: (accessKey: string) => Effect.Effect<string, SandboxError>
}

/** Headers that describe one hop's framing, and would be wrong for a body that was buffered or changed. */
const framing = ["connection", "content-length", "expect", "keep-alive", "transfer-encoding"]
const without = <A>(headers: Record<string, A>, names: ReadonlyArray<string>) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)))

const clientOf = (endpoint: string): Moto => {
  const accounts = new Map<string, string>()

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

  const askAccount = (accessKey: string) =>
    Effect.gen(function* () {
      const headers = {
        authorization: `AWS4-HMAC-SHA256 Credential=${accessKey}/20200101/us-east-1/sts/aws4_request, Signature=0`,
        "content-type": "application/x-www-form-urlencoded",
      }
      const body = Buffer.from("Action=GetCallerIdentity&Version=2011-06-15")
      const account = textOf((yield* send({ method: "POST", url: "/", headers, body })).body, "Account")
      if (!account) return yield* new SandboxError({ message: `moto named no account for the key ${accessKey}` })
      accounts.set(accessKey, account)
      return account
    })

  return {
    send,
    as: ({ accessKey, region }) => ({ endpoint, accessKey, region }),
    accountOf: (key) =>
      Effect.suspend(() => Effect.orElse(Effect.fromNullable(accounts.get(key)), () => askAccount(key))),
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
