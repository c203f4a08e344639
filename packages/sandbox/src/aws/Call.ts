import type { IncomingHttpHeaders } from "node:http"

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
  /** The form fields of a query API such as EC2's; the query string for S3. */
  readonly params: URLSearchParams
  readonly bucket: string | undefined
}

const bucketParts: Readonly<Record<string, string>> = {
  acl: "BucketAcl",
  encryption: "BucketEncryption",
  lifecycle: "BucketLifecycleConfiguration",
  location: "BucketLocation",
  ownershipControls: "BucketOwnershipControls",
  policy: "BucketPolicy",
  publicAccessBlock: "PublicAccessBlock",
  tagging: "BucketTagging",
  versioning: "BucketVersioning",
}

const verbs: Readonly<Record<string, string>> = { GET: "Get", HEAD: "Head", PUT: "Put", DELETE: "Delete", POST: "Post" }

/** S3 names its action only through the method, the path and the query. */
const s3Action = (method: string, [bucket, key]: ReadonlyArray<string>, query: URLSearchParams): string => {
  const verb = verbs[method] ?? method
  const named = query.get("x-id")
  if (named) return named
  if (!bucket) return "ListBuckets"
  if (query.has("uploads")) return key ? "CreateMultipartUpload" : "ListMultipartUploads"
  if (key) return method === "POST" && query.has("uploadId") ? "CompleteMultipartUpload" : `${verb}Object`
  if (query.has("versions")) return "ListObjectVersions"
  if (query.has("delete")) return "DeleteObjects"
  const part = Object.entries(bucketParts).find(([name]) => query.has(name))
  if (part) return `${verb}${part[1]}`
  if (method === "GET") return query.has("list-type") ? "ListObjectsV2" : "ListObjects"
  return method === "PUT" ? "CreateBucket" : `${verb}Bucket`
}

/** Reads a request by its SigV4 credential scope; undefined when it has none. The signature is not checked. */
export const parse = (request: Request): Call | undefined => {
  const [path = "", search] = request.url.split("?")
  const query = new URLSearchParams(search)
  const scope = /Credential=([^,\s]+)/.exec(request.headers.authorization ?? "")?.[1] ?? query.get("X-Amz-Credential")
  const [accessKey, , region, service] = scope?.split("/") ?? []
  if (!accessKey || !region || !service) return undefined
  const signed = { ...request, accessKey, region, service }
  if (service === "s3") {
    const segments = path.split("/").slice(1)
    return { ...signed, action: s3Action(request.method, segments, query), params: query, bucket: segments[0] }
  }
  const params = request.method === "GET" ? query : new URLSearchParams(request.body.toString())
  const action = params.get("Action") ?? String(request.headers["x-amz-target"] ?? "Unknown").replace(/.*\./, "")
  return { ...signed, action, params, bucket: undefined }
}

export const isMutating = ({ service, action }: Call): boolean =>
  service !== "sts" && !/^(Describe|Get|Head|List)/.test(action)
