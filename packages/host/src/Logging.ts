import { Cause, HashMap, Inspectable, Layer, Logger, LogLevel } from "effect"
import type { Flags } from "./Flags.js"

interface Output {
  readonly write: (line: string) => unknown
  readonly isTTY?: boolean
}

interface Line {
  readonly time: string
  readonly level: string
  readonly message: string
  readonly error?: string
}

const levels = { debug: LogLevel.Debug, info: LogLevel.Info, warn: LogLevel.Warning, error: LogLevel.Error }

const leading = ["controller", "namespace", "name", "reconcileID"]

/** The annotations of a log line or an audit entry. A HashMap has no order, so ours are put in one. */
export const fieldsOf = (annotations: HashMap.HashMap<string, unknown>): Readonly<Record<string, unknown>> => {
  const all = Object.fromEntries(HashMap.toEntries(annotations))
  return { ...Object.fromEntries(leading.filter((key) => key in all).map((key) => [key, all[key]])), ...all }
}

const textOf = (value: unknown): string => Inspectable.toStringUnknown(value, 0)

const lineOf = ({ date, logLevel, message, cause, annotations }: Logger.Logger.Options<unknown>): Line => {
  const own = {
    time: date.toISOString(),
    level: logLevel.label.toLowerCase(),
    message: [message].flat().map(textOf).join(" "),
  }
  // Our keys come first, and no annotation replaces one.
  return { ...own, ...fieldsOf(annotations), ...own, ...(Cause.isEmpty(cause) ? {} : { error: Cause.pretty(cause) }) }
}

const asJson = (line: Line): string => Inspectable.stringifyCircular(line)

const asText = ({ time, level, message, error, ...fields }: Line): string => {
  const pairs = Object.entries(fields).flatMap(([key, value]) => (value === undefined ? [] : `${key}=${textOf(value)}`))
  const head = [time.slice(11, -1), level.toUpperCase().padEnd(5), message, ...pairs].join(" ")
  return error ? `${head}\n${error}` : head
}

/** Flat JSON lines, or text on a terminal. Our own flags win over zap's. */
export const layer = (flags: Flags, output: Output): Layer.Layer<never> => {
  const level = flags["log-level"] ?? flags["zap-log-level"] ?? (flags["zap-devel"] ? "debug" : "info")
  const format = flags["log-format"] ?? flags["zap-encoder"] ?? (flags["zap-devel"] || output.isTTY ? "text" : "json")
  const render = format === "json" ? asJson : asText
  const logger = Logger.make((options) => void output.write(`${render(lineOf(options))}\n`))
  // The tracer's logger would copy each line, with its cause, into the spans that are exported.
  return Layer.mergeAll(
    Logger.remove(Logger.tracerLogger),
    Logger.replace(Logger.defaultLogger, logger),
    Logger.minimumLogLevel(levels[level]),
  )
}
