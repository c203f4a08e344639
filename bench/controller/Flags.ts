import { parseArgs } from "node:util"

const text = { type: "string", default: "" } as const
const { values } = parseArgs({ options: { kubeconfig: text, namespace: text, workers: text, metrics: text } })
const [host, port] = values.metrics.split(":")

/** What every contender is told. */
export const flags: {
  readonly kubeconfig: string
  readonly namespace: string
  readonly workers: number
  readonly metrics: { readonly host: string | undefined; readonly port: number }
} = { ...values, workers: Number(values.workers), metrics: { host, port: Number(port) } }
