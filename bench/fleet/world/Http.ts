import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2"
import type { Selection } from "../../../packages/core/src/kube/Api.js"
import { ApiError } from "../../../packages/core/src/kube/Errors.js"
import type { Resource } from "../../../packages/core/src/kube/Kind.js"
import { type MemoryServer, type Revision, selects } from "../../../packages/core/src/testing/MemoryServer.js"
import { byNames } from "../Kinds.js"

// As much of Kubernetes' HTTP API as the controllers use, in front of servers in memory.

const route = /^\/([^/]+)\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/

interface Request {
  readonly server: string
  readonly method: string
  readonly resource: Resource
  readonly selection: Selection
  readonly name: string | undefined
  readonly query: URLSearchParams
  readonly isApply: boolean
  readonly body: { readonly [field: string]: unknown }
}

export const requestOf = (headers: IncomingHttpHeaders, text: string): Request => {
  const { pathname, searchParams: query } = new URL(headers[":path"] ?? "", "https://world")
  const [, server = "", group = "", version = "", namespace, plural = "", name] = route.exec(pathname) ?? []
  const body = text ? JSON.parse(text) : {}
  const scope = namespace ? "Namespaced" : "Cluster"
  const pairs = query.get("labelSelector")?.split(",") ?? []
  return {
    server,
    method: headers[":method"] ?? "",
    resource: { group, version, plural, scope, kind: body.kind ?? plural, statusSubresource: true },
    selection: { namespace, labels: Object.fromEntries(pairs.map((pair) => pair.split("="))) },
    name,
    query,
    isApply: headers["content-type"]?.includes("apply") === true,
    body,
  }
}

const resultOf = (server: MemoryServer, { method, resource, selection, name, isApply, body }: Request): unknown => {
  if (method === "POST") return server.create(resource, body)
  if (!name) {
    const names = selection.labels?.[byNames]?.split("_")
    const items = names?.flatMap((name) => server.find(resource, { name }) ?? []) ?? server.list(resource, selection)
    return { metadata: { resourceVersion: `${server.version}` }, items }
  }
  const ref = { namespace: selection.namespace, name }
  if (method === "GET") return server.get(resource, ref)
  if (method === "DELETE") return server.delete(resource, ref) ?? { kind: "Status" }
  return isApply ? server.apply(resource, ref, body, "controller") : server.patch(resource, ref, body)
}

const outcomeOf = (server: MemoryServer, request: Request): readonly [number, unknown] => {
  try {
    return [200, resultOf(server, request)]
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    return [error.code, { code: error.code, reason: error.reason, message: error.message }]
  }
}

const bookmarkMillis = 60_000

const watch = (server: MemoryServer, { resource, selection, query }: Request, stream: ServerHttp2Stream): void => {
  const send = (type: string, object: unknown) =>
    stream.writable && stream.write(`${JSON.stringify({ type, object })}\n`)
  const deliver = ({ resource: { plural, group }, version, before, after }: Revision) => {
    if (plural !== resource.plural || group !== resource.group) return
    if (selects(selection, after)) send(selects(selection, before) ? "MODIFIED" : "ADDED", after)
    else if (before && selects(selection, before))
      send("DELETED", { ...before, metadata: { ...before.metadata, resourceVersion: `${version}` } })
  }
  stream.respond({ ":status": 200 })
  server.history.slice(Number(query.get("resourceVersion"))).forEach(deliver)
  const stop = server.listen(deliver)
  const bookmark = () => send("BOOKMARK", { metadata: { resourceVersion: `${server.version}` } })
  const timers = [
    setInterval(bookmark, bookmarkMillis),
    setTimeout(() => stream.end(), 1000 * Number(query.get("timeoutSeconds"))),
  ]
  stream.once("close", () => {
    stop()
    timers.forEach(clearTimeout)
  })
}

export const answer = (server: MemoryServer, request: Request, stream: ServerHttp2Stream): void => {
  if (stream.destroyed || stream.closed) return
  if (request.query.has("watch")) return void watch(server, request, stream)
  const [status, body] = outcomeOf(server, request)
  stream.respond({ ":status": status })
  stream.end(JSON.stringify(body))
}
