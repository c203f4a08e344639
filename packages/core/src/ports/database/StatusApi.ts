import { type IncomingMessage, request } from "node:http"
import { text } from "node:stream/consumers"
import { connect } from "node:tls"
import { Redacted } from "effect"
import { messageOf } from "../../kube/Errors.js"
import { type DatabaseCall, exchange, type Instance } from "./Instance.js"

const ports = { pd: 2379, tidb: 10080 }

/** Calls a component's HTTP API with the cluster's client certificate, and gives the body of its 200. */
export const call = (
  instance: Instance,
  component: keyof typeof ports,
  method: "GET" | "POST",
  path: string,
): DatabaseCall<string> =>
  exchange(instance, {
    action: `${method} ${path}`,
    change: method === "POST",
    component,
    port: ports[component],
    over: async (socket, host) => {
      const { ca, cert, key } = instance.tls
      const createConnection = () => connect({ socket, servername: host, ca, cert, key: Redacted.value(key) })
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        request({ method, path, host, createConnection }, resolve).on("error", reject).end(),
      )
      const body = await text(response)
      if (response.statusCode === 200) return body
      throw new Error(`HTTP ${response.statusCode}: ${body.trim().slice(0, 200)}`)
    },
    explain: messageOf,
  })
