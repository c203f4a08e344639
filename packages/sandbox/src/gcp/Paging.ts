import { invalid } from "./Refusal.js"

/** Google may always give fewer items than were asked for. So few make a client that reads one page fail early. */
const pageSize = 3

interface Page<A> {
  /** Undefined when there are none, since Google leaves empty lists out. */
  readonly items: ReadonlyArray<A> | undefined
  readonly nextPageToken: string | undefined
}

/** The token holds the last key, so that deleting while listing skips nothing. */
export const pageOf = <A>(all: Iterable<A>, keyOf: (item: A) => string, query: URLSearchParams): Page<A> => {
  const token = Buffer.from(query.get("pageToken") ?? "", "base64url").toString()
  if (query.get("pageToken") && !token.startsWith(">")) throw invalid("Invalid value for field 'pageToken'.")
  const rest = [...all].filter((item) => keyOf(item) > token.slice(1)).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
  const asked = Number(query.get("maxResults") ?? query.get("pageSize"))
  const items = rest.slice(0, asked > 0 ? Math.min(asked, pageSize) : pageSize)
  const last = items.at(-1)
  if (last === undefined) return { items: undefined, nextPageToken: undefined }
  const next = Buffer.from(`>${keyOf(last)}`).toString("base64url")
  return { items, nextPageToken: rest.length > items.length ? next : undefined }
}
