import { Crd, Field, type Kind } from "@infra/core"
import { Documents, DurationText, Fields } from "@infra/core/internal"
import { Schema } from "effect"

const text = (longest: number, pattern: RegExp) =>
  Schema.String.pipe(Schema.maxLength(longest), Schema.pattern(pattern))

/** With no user, since a password would follow; and nothing that git would take for an option or a helper. */
const Repository = text(
  1024,
  /^(https?:\/\/[A-Za-z0-9][-.A-Za-z0-9]*(:[0-9]{1,5})?|file:\/\/)(\/[-_.~%+@,=A-Za-z0-9]+)+\/?$/,
)

/** No segment begins with a dot or a hyphen, and none has two dots in a row. */
const Branch = text(255, /^[_A-Za-z0-9](\.?[-_+@A-Za-z0-9])*(\/[_A-Za-z0-9](\.?[-_+@A-Za-z0-9])*)*$/)

/** A segment may begin with a dot, but is never `.` or `..`. */
const Path = text(1024, /^\.?[_A-Za-z0-9][-_.A-Za-z0-9]*(\/\.?[_A-Za-z0-9][-_.A-Za-z0-9]*)*$/)

const SecretRef = Schema.Struct({
  name: Field.required(Fields.LongName, "The Secret's name, in the config manager's namespace."),
})

const component = Field.required(Schema.Literal(...Documents.servers), "Whose setting it is.")
const Key = text(256, /^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+)*$/)

const Forbidden = Schema.Struct({
  component,
  key: Field.required(Key, "A setting, such as log.level, or a whole table, such as security."),
  values: Field.optional(
    Schema.Array(Schema.Unknown).pipe(Schema.maxItems(100)),
    "Only these are forbidden. Default: all.",
  ),
})

const Required = Schema.Struct({
  component,
  key: Field.required(Key, "A setting, such as log.level."),
  value: Field.optional(Schema.Unknown, "What it must be: a text, a number, a boolean or a list. Default: anything."),
})

const Rules = Schema.Struct({
  allowedVersions: Field.optional(
    Schema.Array(text(64, /^v?[0-9]+\.[0-9]+(\.[0-9]+(-[0-9A-Za-z.-]+)?)?$/)).pipe(
      Schema.minItems(1),
      Schema.maxItems(100),
    ),
    "TiDB versions, such as v8.5.7, and release lines, such as v8.5. Default: all.",
  ),
  forbiddenSettings: Field.optional(Schema.Array(Forbidden).pipe(Schema.maxItems(200)), "What nobody may set."),
  requiredSettings: Field.optional(
    Schema.Array(Required).pipe(Schema.maxItems(200)),
    "What the file's defaults must set, and nobody may set to anything else.",
  ),
})
export type Rules = typeof Rules.Type

export const Commit = Schema.Struct({
  sha: Field.required(Schema.String, "Its id."),
  author: Field.required(Schema.String, "The name and address that the commit gives. Git does not verify them."),
  time: Field.required(Field.Timestamp, "When it was committed."),
})
export type Commit = typeof Commit.Type

const Clusters = Schema.Struct({
  count: Field.required(Schema.Int, "How many there are."),
  names: Field.required(Schema.Array(Schema.String), "The first 100, as namespace/name."),
})

export const ConfigSource = Crd.define({
  ...Fields.common,
  kind: "ConfigSource",
  scope: "Cluster",
  description: "A file in git with the config of every Cluster, and the rules that it and the Clusters must keep.",
  spec: Schema.Struct({
    repository: Field.required(Repository, "An https, http or file URL."),
    branch: Field.withDefault(Branch, "main", "The branch."),
    path: Field.withDefault(Path, "cluster-config.yaml", "The file, from the root of the repository."),
    interval: Field.withDefault(
      Field.rule("self.contains('d') || duration(self) >= duration('1s')", "must be at least 1s")(DurationText),
      "1m",
      "How often the branch is looked at.",
    ),
    secretRef: Field.optional(SecretRef, "The keys username and password, for a private repository."),
    webhookSecretRef: Field.optional(
      SecretRef,
      "The key token, which pushes are verified with. Default: none is taken.",
    ),
    providerTypes: Field.optional(
      Schema.Array(Fields.Name).pipe(Schema.minItems(1), Schema.maxItems(100)),
      "The ProviderTypes whose Clusters it is for. Default: all.",
    ),
    compliance: Field.withDefault(Rules, {}, "The rules. They are kept here so that no commit can loosen them."),
  }).pipe(
    Field.rule("!has(self.secretRef) || self.repository.startsWith('https://')", "a password is sent only over https"),
  ),
  status: Schema.Struct({
    commit: Field.optional(Commit, "The last good commit, which is served."),
    digest: Field.optional(Schema.String, "The digest of what is served, which is its ETag."),
    affected: Field.optional(Clusters, "The Clusters whose config that commit changed."),
    rejected: Field.optional(
      Schema.Struct({
        ...Commit.fields,
        problem: Field.required(Schema.String, "What is wrong with it."),
        generation: Field.required(Schema.Int, "The generation whose rules it was judged by."),
      }),
      "The branch's newest commit, if that is bad.",
    ),
    nonCompliant: Field.optional(Clusters, "The Clusters that break a rule. They were there before it."),
  }),
  columns: [
    { name: "Repository", jsonPath: ".spec.repository", priority: 1 },
    { name: "Commit", jsonPath: ".status.commit.sha" },
    { name: "Author", jsonPath: ".status.commit.author", priority: 1 },
    { name: "Affected", jsonPath: ".status.affected.count", type: "integer" },
  ],
})
export interface ConfigSource extends Kind.Type<typeof ConfigSource> {}
