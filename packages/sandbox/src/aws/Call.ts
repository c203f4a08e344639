import type { IncomingHttpHeaders } from "node:http"
import { Option, Schema } from "effect"
import * as RestActions from "./RestActions.js"

export interface Request {
  readonly method: string
  /** The path and the query. */
  readonly url: string
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

/** A request to AWS, and what it means. */
export interface Call extends Request {
  readonly service: string
  readonly action: string
  readonly region: string
  readonly accessKey: string
  /**
   * The form fields of a query API such as EC2's, or the outermost fields of a JSON API such as KMS's. For S3 and
   * Route 53 it is the query string, to which the latter adds the `Id` in its path.
   */
  readonly params: URLSearchParams
  readonly bucket: string | undefined
}

const decodeObject = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
)

const fieldsOf = (json: Buffer): URLSearchParams =>
  new URLSearchParams(
    Object.entries(Option.getOrElse(decodeObject(json.toString()), () => ({}))).map(
      ([name, value]): [string, string] => [name, typeof value === "string" ? value : JSON.stringify(value)],
    ),
  )

/** Reads a request by its SigV4 credential scope; undefined when it has none. The signature is not checked. */
export const parse = (request: Request): Call | undefined => {
  const [path = "", search] = request.url.split("?")
  const query = new URLSearchParams(search)
  const scope = /Credential=([^,\s]+)/.exec(request.headers.authorization ?? "")?.[1] ?? query.get("X-Amz-Credential")
  const [accessKey, , region, service] = scope?.split("/") ?? []
  if (!accessKey || !region || !service) return undefined
  const signed = { ...request, accessKey, region, service, bucket: undefined }
  const segments = path.split("/").slice(1)
  if (service === "s3") {
    return { ...signed, action: RestActions.ofS3(request.method, segments, query), params: query, bucket: segments[0] }
  }
  if (service === "route53") {
    const { action, id } = RestActions.ofRoute53(request.method, segments)
    if (id) query.set("Id", id)
    return { ...signed, action, params: query }
  }
  const target = request.headers["x-amz-target"]
  if (target) return { ...signed, action: String(target).replace(/.*\./, ""), params: fieldsOf(request.body) }
  const params = request.method === "GET" ? query : new URLSearchParams(request.body.toString())
  return { ...signed, action: params.get("Action") ?? "Unknown", params }
}

/** The members of a list in a query API, whose fields are such as `ServiceId.1` or `Subnets.member.1`. */
export const listOf = ({ params }: Call, name: string): Array<string> =>
  [...params].filter(([field]) => field.replace(/(\.member)?\.\d+$/, "") === name).map(([, value]) => value)

/** A call to a query API, with other values in some fields. */
export const withFields = (call: Call, fields: Readonly<Record<string, string>>): Call => {
  const params = new URLSearchParams({ ...Object.fromEntries(call.params), ...fields })
  return { ...call, method: "POST", url: "/", params, body: Buffer.from(params.toString()) }
}

export const isMutating = ({ service, action }: Call): boolean =>
  service !== "sts" && !/^(Describe|Get|Head|List)/.test(action)
