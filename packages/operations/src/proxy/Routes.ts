import type { Ref } from "@infra/core"
import { Either, Schema } from "effect"
import { Refusal } from "../http/Refusal.js"

/** The RBAC verb that each method needs, as with the API server's own proxies. */
export const verbs = { GET: "get", POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" } as const
type Method = keyof typeof verbs

/** A method, a component and a path, in which `*` is any one segment. */
export const Route: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^(GET|POST|PUT|PATCH|DELETE) (pd|tidb|ticdc) (\/([-_A-Za-z0-9][-_.A-Za-z0-9]*|\*))+$/, {
    message: ({ actual }) => `${JSON.stringify(actual)} is not a route such as "GET pd /pd/api/v1/store/*"`,
  }),
)

const reads = (component: string, base: string, paths: string) =>
  paths.split(/\s+/).map((path) => `GET ${component} ${base}/${path}`)

/**
 * None of these changes anything, starts a profile, or shows rows,
 * a whole config or a sink's address, as a changefeed's errors do.
 */
export const defaults: ReadonlyArray<string> = [
  ...reads(
    "pd",
    "/pd/api/v1",
    `ping health version status cluster cluster/status members leader stores store/* labels stats/region
    schedulers operators hotspot/stores config/replicate config/schedule config/rules config/rules/group/*`,
  ),
  ...reads("tidb", "", "status info info/all metrics"),
  ...reads("ticdc", "/api/v2", "health status captures processors changefeeds/*/synced"),
]

/** What a request asks for. Nothing in it is an address. */
export interface Call {
  readonly cluster: Required<Ref>
  readonly component: "pd" | "tidb" | "ticdc"
  /** The name of the TiCDC object, for that component. */
  readonly ticdc: string | undefined
  readonly method: Method
  readonly path: string
  /** Empty, or with its question mark. */
  readonly query: string
}

const maxUrlLength = 4096
const name = "[a-z0-9][-.a-z0-9]{0,62}"
const form = new RegExp(`^/namespaces/(${name})/clusters/(${name})/(?:(pd|tidb)|ticdc/(${name}))(/.*)$`)

/** With no escapes, no dot segments and no empty ones, the path that is checked is the one that the component sees. */
const plainPath = /^(\/[-_A-Za-z0-9][-_.A-Za-z0-9]*)+$/

const isMethod = (method: string): method is Method => Object.hasOwn(verbs, method)

export const parse = (method: string, url: string): Either.Either<Call, Refusal> => {
  const refuse = (code: number, reason: string, message: string) => Either.left(new Refusal({ code, reason, message }))
  if (url.length > maxUrlLength) return refuse(414, "BadRequest", `the URL is longer than ${maxUrlLength} characters`)
  const [whole = "", ...rest] = url.split("?")
  if (!plainPath.test(whole)) {
    const message =
      "a path has only letters, digits, hyphens, underscores and dots, and no segment that is empty or starts with a dot"
    return refuse(400, "BadRequest", message)
  }
  const [, namespace, cluster, server, ticdc, path] = form.exec(whole) ?? []
  if (!namespace || !cluster || !path)
    return refuse(404, "NotFound", "paths begin with /namespaces/NS/clusters/NAME/, and then pd/, tidb/ or ticdc/NAME/")
  if (!isMethod(method)) return refuse(405, "MethodNotAllowed", `the methods are ${Object.keys(verbs).join(", ")}`)
  const query = new URLSearchParams(rest.join("?")).toString()
  const component = server === "pd" || server === "tidb" ? server : "ticdc"
  return Either.right({
    cluster: { namespace, name: cluster },
    component,
    ticdc,
    method,
    path,
    query: query && `?${query}`,
  })
}

export const allows = (routes: ReadonlyArray<string>, { method, component, path }: Call): boolean => {
  const asked = `${method} ${component} ${path}`.split("/")
  return routes.some((route) => {
    const parts = route.split("/")
    return parts.length === asked.length && parts.every((part, i) => part === "*" || part === asked[i])
  })
}
