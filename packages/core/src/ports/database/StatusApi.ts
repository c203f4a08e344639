import { type IncomingMessage, request } from "node:http"
import type { Duplex } from "node:stream"
import { connect, TLSSocket } from "node:tls"
import { Redacted } from "effect"
import { messageOf } from "../../kube/Errors.js"
import { type DatabaseCall, type Exchange, exchange, type Instance } from "./Instance.js"

export const ports = { pd: 2379, tidb: 10080, ticdc: 8300 } as const

/** The server may be a tenant's own. */
const maxAnswerBytes = 16 << 20

export interface Request {
  readonly method: string
  readonly host: string
  readonly path: string
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly body?: string | Buffer | undefined
}

export interface Answer {
  readonly status: number | undefined
  readonly body: string
}

/** TLS over a tunnel, with the cluster's client certificate. */
export const secure = ({ tls: { ca, cert, key } }: Instance, socket: Duplex, host: string): TLSSocket =>
  connect({ socket, servername: host, ca, cert, key: Redacted.value(key) })

/** One HTTPS request over a tunnel, or over one that is `secure` already. Gives the answer as it begins. */
export const stream = (instance: Instance, socket: Duplex, { body, ...target }: Request): Promise<IncomingMessage> => {
  const createConnection = () => (socket instanceof TLSSocket ? socket : secure(instance, socket, target.host))
  return new Promise((resolve, reject) =>
    request({ ...target, createConnection }, resolve)
      .on("error", reject)
      .end(body),
  )
}

/** The same, with the whole answer. `json` is the request's body. */
export const send = async (
  instance: Instance,
  socket: Duplex,
  { json, ...target }: Pick<Request, "method" | "host" | "path"> & { readonly json?: string | undefined },
): Promise<Answer> => {
  const headers: Request["headers"] = json === undefined ? {} : { "content-type": "application/json" }
  const response = await stream(instance, socket, { ...target, headers, body: json })
  const chunks: Array<Buffer> = []
  let size = 0
  for await (const chunk of response) {
    size += chunk.length
    if (size > maxAnswerBytes) throw new Error("its answer is larger than 16 MiB")
    chunks.push(chunk)
  }
  return { status: response.statusCode, body: Buffer.concat(chunks).toString() }
}

/** Calls a component's HTTP API with the cluster's client certificate, and gives the body of its 200. */
export const call = (
  instance: Instance,
  component: "pd" | "tidb",
  method: "GET" | "POST",
  path: string,
  patience?: Exchange<string>["patience"],
): DatabaseCall<string> =>
  exchange(instance, {
    action: `${method} ${path}`,
    change: method === "POST",
    component,
    port: ports[component],
    patience,
    over: async (socket, host) => {
      const { status, body } = await send(instance, socket, { method, host, path })
      if (status === 200) return body
      throw new Error(`HTTP ${status}: ${body.trim().slice(0, 200)}`)
    },
    explain: messageOf,
  })
