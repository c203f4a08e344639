/** Routes and checks requests by the `protos.json` that an SDK ships. */

import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { Predicate } from "effect"
import { type Call, jsonOf, type Method, method } from "./Api.js"
import { invalid, refuse, unimplemented } from "./Refusal.js"

type Options = Readonly<Record<string, unknown>>

interface Field {
  readonly type: string
  readonly rule?: string
  readonly keyType?: string
  readonly options?: Options
}

/** A package, message, enum or service, in the JSON of protobuf.js. */
interface Definition {
  readonly nested?: Readonly<Record<string, Definition>>
  readonly fields?: Readonly<Record<string, Field>>
  readonly values?: Readonly<Record<string, number>>
  readonly methods?: Readonly<Record<string, { readonly requestType: string; readonly options?: Options }>>
}

/** A definition, and then those that enclose it, in which names are looked up. */
type Scope = ReadonlyArray<Definition>

const descend = (scope: Scope, [name, ...rest]: ReadonlyArray<string>): Scope | undefined => {
  if (name === undefined) return scope
  const definition = scope[0]?.nested?.[name]
  return definition && descend([definition, ...scope], rest)
}

const lookUp = (scope: Scope, name: string): Scope | undefined =>
  scope.length === 0 ? undefined : (descend(scope, name.split(".")) ?? lookUp(scope.slice(1), name))

const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())

const fieldOf = ([{ fields = {} } = {}]: Scope, name: string) =>
  Object.hasOwn(fields, name) ? fields[name] : undefined

const text = (pattern: RegExp) => (value: unknown) => typeof value === "string" && pattern.test(value)
const integer = (pattern: RegExp) => (value: unknown) => typeof value !== "object" && pattern.test(String(value))

const scalars: Readonly<Record<string, (value: unknown) => boolean>> = {
  string: Predicate.isString,
  bool: Predicate.isBoolean,
  bytes: text(/^[\w+/-]*=*$/),
  float: Predicate.isNumber,
  double: Predicate.isNumber,
  int32: integer(/^-?\d{1,10}$/),
  int64: integer(/^-?\d{1,19}$/),
  uint32: integer(/^\d{1,10}$/),
  uint64: integer(/^\d{1,20}$/),
  "google.protobuf.Duration": text(/^-?\d+(\.\d+)?s$/),
  "google.protobuf.Timestamp": text(/^\d{4}-\d\d-\d\dT/),
  "google.protobuf.FieldMask": Predicate.isString,
}

const wrong = (at: string, value: unknown, expected: string) =>
  refuse(invalid(`Invalid value for field '${at}': ${JSON.stringify(value)}. Expected ${expected}.`))

const checkEnum = (values: Readonly<Record<string, number>>, value: unknown, at: string) =>
  Object.keys(values).find((name) => name === value || values[name] === value) ??
  wrong(at, value, `one of ${Object.keys(values).join(", ")}`)

const checkValue = (scope: Scope, name: string, { type }: Field, value: unknown, at: string): unknown => {
  const isScalar = scalars[type]
  if (!isScalar) {
    const inner = lookUp(scope, type) ?? []
    return inner[0]?.values ? checkEnum(inner[0].values, value, at) : checkMessage(inner, value, at)
  }
  if (!isScalar(value)) return wrong(at, value, type)
  if (type.includes("int")) return type.endsWith("64") ? String(value) : Number(value)
  // Compute types its enums as strings, and lists the values in an enum that is named after the field.
  const title = name.replace(/^./, (letter) => letter.toUpperCase())
  const { values } = scope[0]?.nested?.[title] ?? scope[0]?.nested?.[`${title}Enum`] ?? {}
  return type === "string" && values && value !== "" ? checkEnum(values, value, at) : value
}

const checkField = (scope: Scope, name: string, value: unknown, at: string): unknown => {
  const field = fieldOf(scope, name) ?? refuse(invalid(`Invalid JSON payload received. Unknown name "${at}".`))
  const check = (item: unknown, place: string) => checkValue(scope, name, field, item, place)
  if (value === null) return null
  if (field.keyType) {
    if (!Predicate.isRecord(value)) return wrong(at, value, "a map")
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, check(item, `${at}.${key}`)]))
  }
  if (field.rule !== "repeated") return check(value, at)
  return Array.isArray(value) ? value.map((item, index) => check(item, `${at}[${index}]`)) : wrong(at, value, "a list")
}

/** Gives the message in its canonical form: enums by name, 64-bit integers as strings. */
const checkMessage = (scope: Scope, value: unknown, at: string): Record<string, unknown> => {
  if (!Predicate.isRecord(value)) return wrong(at, value, "an object")
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, checkField(scope, name, item, `${at}.${name}`)]),
  )
}

const systemParameter = /^(\$.*|alt|fields|prettyPrint|quotaUser)$/

/** Checks the query and the body against the request's message, and gives the body. */
const checkRequest = (request: Scope, bodyField: string | undefined, call: Call): Record<string, unknown> => {
  for (const [name, value] of call.query) {
    if (systemParameter.test(name)) continue
    const field = fieldOf(request, name) ?? refuse(invalid(`Cannot bind query parameter. Unknown name "${name}".`))
    if (field.type.includes("int") || field.type === "string") checkValue(request, name, field, value, name)
  }
  const type = bodyField === "*" ? request : lookUp(request, fieldOf(request, bodyField ?? "")?.type ?? "")
  const body = type ? checkMessage(type, jsonOf(call), "resource") : {}
  const inPath = Object.keys(call.params).map(camelCase)
  const given = [...inPath, ...call.query.keys(), ...(bodyField === "*" ? Object.keys(body) : [bodyField])]
  for (const [name, { options }] of Object.entries(request[0]?.fields ?? {})) {
    if (options?.["(google.api.field_behavior)"] === "REQUIRED" && !given.includes(name)) {
      throw invalid(`Required field '${name}' not specified`, "required")
    }
  }
  return body
}

/** Its body has passed the schema, so a handler may declare the type of those fields that it reads. */
export type Handler<Body = never> = (call: Call, body: Body) => object

interface Binding {
  readonly sdk: "compute" | "kms" | "resource-manager"
  readonly package: string
  readonly actionOf: (service: string, rpc: string) => string
  readonly handlerOf: (service: string, rpc: string) => Handler | undefined
}

export const lowerFirst = (name: string): string => name.replace(/^./, (letter) => letter.toLowerCase())

/** Every method of a package. Those without a handler answer 501. */
export const methodsOf = (binding: Binding): ReadonlyArray<Method> => {
  const file = createRequire(import.meta.url).resolve(`@google-cloud/${binding.sdk}/build/protos/protos.json`)
  const root: Definition = JSON.parse(readFileSync(file, "utf8"))
  const scope = lookUp([root], binding.package) ?? []
  return Object.entries(scope[0]?.nested ?? {}).flatMap(([service, { methods = {} }]) =>
    Object.entries(methods).flatMap(([rpc, { requestType, options = {} }]) => {
      const http = (key: string) => options[`(google.api.http).${key}`]?.toString()
      const verb = ["get", "post", "put", "patch", "delete"].find(http)
      if (!verb) return []
      const action = binding.actionOf(service, rpc)
      const handler = binding.handlerOf(service, rpc)
      const bodyField = http("body")
      return method(action, `${verb.toUpperCase()} ${http(verb)}`, (call) => {
        if (!handler) throw unimplemented(`The sandbox does not emulate ${action}.`)
        const body = checkRequest(lookUp(scope, requestType) ?? [], bodyField && camelCase(bodyField), call)
        return handler(call, body as never)
      })
    }),
  )
}
