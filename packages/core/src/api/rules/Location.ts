import { type Fault, unless } from "./Fault.js"

/** What a URI of some scheme must and may hold. */
export interface Scheme {
  readonly parameters: ReadonlyArray<string>
  readonly needsPath?: boolean
  /** The values of `protocol`, if it is required. */
  readonly protocols?: ReadonlyArray<string>
}

export interface Location {
  readonly scheme: string
  /** A bucket, a host, or Kafka's list of hosts. */
  readonly authority: string
  readonly path: string
  readonly parameters: URLSearchParams
}

// `URL` refuses Kafka's list of brokers, and rewrites paths that name objects exactly.
const form = /^([a-z][a-z0-9+]*):\/\/([^/?#\s]+)(\/[^?#\p{Cc}]*)?(?:\?([^#\s]*))?$/iu

export const parse = (uri: string): Location | undefined => {
  const [, scheme, authority, path = "", query] = form.exec(uri) ?? []
  return scheme && authority
    ? { scheme: scheme.toLowerCase(), authority, path, parameters: new URLSearchParams(query) }
    : undefined
}

/** A fault is logged and published, and people do put credentials in URIs. */
export const masked = (uri: string): string => uri.replace(/^([^:]*:\/\/)?.*@/s, "$1...@").replace(/\?.*/s, "?...")

/** Only listed schemes and parameters pass: others would read the pod's files, or carry secrets in clear. */
export const check = (field: string, uri: string, schemes: Readonly<Record<string, Scheme>>): ReadonlyArray<Fault> => {
  const location = parse(uri)
  const shown = masked(uri)
  const scheme = location && Object.hasOwn(schemes, location.scheme) ? schemes[location.scheme] : undefined
  if (!location || !scheme) {
    const allowed = Object.keys(schemes).map((name) => `${name}://`)
    return [{ field, value: shown, problem: `must be a URI that starts with ${allowed.join(", ")}` }]
  }
  const { parameters, protocols, needsPath } = scheme
  const known = [...parameters, ...(protocols ? ["protocol"] : [])]
  const chosen = location.parameters.getAll("protocol")
  return [
    ...unless(
      !location.authority.includes("@"),
      field,
      shown,
      "must hold no user or password; use credentialsSecretRef",
    ),
    ...unless(!needsPath || location.path.length > 1, field, shown, "must name a topic"),
    ...unless(
      [...location.parameters.keys()].every((name) => known.includes(name)),
      field,
      shown,
      known.length > 0 ? `may have only the parameters ${known.join(", ")}` : "may have no parameters",
    ),
    ...unless(
      !protocols || (chosen.length === 1 && protocols.includes(`${chosen}`)),
      field,
      shown,
      `needs the parameter protocol, one of ${protocols?.join(", ")}`,
    ),
  ]
}
