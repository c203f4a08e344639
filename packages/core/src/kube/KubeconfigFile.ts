import * as path from "node:path"
import { ParseResult, Schema } from "effect"
import * as Yaml from "yaml"
import { didYouMean } from "./Spelling.js"

// kubectl writes `null` for what is empty.
const optional = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })
// YAML takes an unquoted token or name of digits for a number.
const Text = Schema.Union(
  Schema.String,
  Schema.transform(Schema.Number, Schema.String, { decode: String, encode: Number }),
)
const text = optional(Text)

const Cluster = Schema.Struct({
  server: Schema.String,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": optional(Schema.Boolean),
  "tls-server-name": text,
  "proxy-url": text,
})

const User = Schema.Struct({
  token: text,
  tokenFile: text,
  "token-file": text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  username: text,
  password: text,
  as: text,
  exec: optional(Schema.Object),
  "auth-provider": optional(Schema.Object),
})

const Context = Schema.Struct({ cluster: Text, user: text, namespace: text })

const File = Schema.Struct({
  clusters: optional(Schema.Array(Schema.Struct({ name: Text, cluster: Cluster }))),
  users: optional(Schema.Array(Schema.Struct({ name: Text, user: optional(User) }))),
  contexts: optional(Schema.Array(Schema.Struct({ name: Text, context: Context }))),
  "current-context": text,
})
type File = typeof File.Type

/** What one context names. */
export interface Access {
  readonly cluster: typeof Cluster.Type
  readonly user: typeof User.Type
  readonly namespace?: string | undefined
}

const pathFields = ["certificate-authority", "client-certificate", "client-key", "tokenFile", "token-file"]

const pathsIn = (fields: object): Array<[string, string]> =>
  Object.entries(fields).filter(([name, value]) => value && pathFields.includes(name))

export const namesFile = ({ cluster, user }: Access): boolean => [cluster, user].flatMap(pathsIn).length > 0

/** Makes paths absolute from `directory`. Throws errors that never quote the text, which holds credentials. */
export const parse = (source: string, directory: string): File => {
  const document = Yaml.parseDocument(source, { merge: true })
  const [syntax] = document.errors
  if (syntax) throw new Error(`it is not valid YAML (line ${syntax.linePos?.[0].line})`)
  if (!Yaml.isMap(document.contents)) throw new Error("it is not a kubeconfig")
  const file = Schema.decodeUnknownEither(File)(document.toJS())
  if (file._tag === "Left") {
    const [issue] = ParseResult.ArrayFormatter.formatErrorSync(file.left)
    throw new Error(`${issue?.path.join(".")} ${issue?._tag === "Missing" ? "is missing" : "has the wrong type"}`)
  }
  const placed = <A extends object>(fields: A): A => ({
    ...fields,
    ...Object.fromEntries(pathsIn(fields).map(([name, value]) => [name, path.resolve(directory, value)])),
  })
  return {
    ...file.right,
    clusters: file.right.clusters?.map(({ name, cluster }) => ({ name, cluster: placed(cluster) })) ?? [],
    users: file.right.users?.map(({ name, user = {} }) => ({ name, user: placed(user) })) ?? [],
  }
}

/** Merges files as kubectl does: the first to define a name, or the current context, wins. */
export const accessOf = (files: ReadonlyArray<File>, wanted?: string): Access => {
  const contexts = files.flatMap(({ contexts = [] }) => contexts)
  const chosen = wanted ?? files.map((file) => file["current-context"]).find(Boolean)
  const context = contexts.find(({ name }) => name === chosen)?.context
  if (wanted && !context) {
    const names = contexts.map(({ name }) => name)
    throw new Error(`it has no context ${wanted}${didYouMean(wanted, names)}`)
  }
  const cluster = files.flatMap(({ clusters = [] }) => clusters).find(({ name }) => name === context?.cluster)?.cluster
  if (!cluster) throw new Error("its current-context names no cluster")
  const user = files.flatMap(({ users = [] }) => users).find(({ name }) => name === context?.user)?.user
  return { cluster, user: user ?? {}, namespace: context?.namespace }
}
