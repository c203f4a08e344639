import { generateKeyPairSync, type KeyObject, randomBytes } from "node:crypto"
import { Schema } from "effect"
import { type Api, bodyOf, type Call, method, opaque, timestampOf } from "../Api.js"
import { pageOf } from "../Paging.js"
import type { Projects } from "../Projects.js"
import { alreadyExists, exhausted, failedPrecondition, forbidden, invalid, notFound, refuse } from "../Refusal.js"
import { masked, newId, tagsOf } from "../Values.js"
import { GetRequest, type Policies, SetRequest } from "./Policies.js"

/** For so long after its creation, nothing but a second creation knows of an account. */
const delayMillis = 300

const maxAccounts = 100
const maxKeys = 10

const Fields = Schema.Struct({
  displayName: Schema.optional(Schema.String.pipe(Schema.maxLength(100))),
  description: Schema.optional(Schema.String.pipe(Schema.maxLength(256))),
  ...opaque("name", "projectId", "uniqueId", "email", "etag", "oauth2ClientId", "disabled"),
})

const CreateRequest = Schema.Struct({
  accountId: Schema.String.pipe(Schema.pattern(/^[a-z][-a-z0-9]{4,28}[a-z0-9]$/)),
  serviceAccount: Schema.optional(Fields),
})

const PatchRequest = Schema.Struct({ serviceAccount: Fields, updateMask: Schema.String })

const KeyRequest = Schema.Struct({
  privateKeyType: Schema.optional(Schema.Literal("TYPE_UNSPECIFIED", "TYPE_GOOGLE_CREDENTIALS_FILE")),
  keyAlgorithm: Schema.optional(Schema.Literal("KEY_ALG_UNSPECIFIED", "KEY_ALG_RSA_2048")),
})

interface Key {
  readonly name: string
  readonly keyType: "USER_MANAGED" | "SYSTEM_MANAGED"
}

interface Account {
  resource: {
    readonly name: string
    readonly projectId: string
    readonly email: string
    readonly uniqueId: string
    readonly displayName?: string
    readonly description?: string
    readonly disabled?: true
  }
  readonly visibleAt: number
  readonly keys: Map<Key, KeyObject | undefined>
}

const newKey = (owner: string, keyType: Key["keyType"], now: number) => ({
  name: `${owner}/keys/${randomBytes(20).toString("hex")}`,
  keyType,
  keyAlgorithm: "KEY_ALG_RSA_2048",
  keyOrigin: "GOOGLE_PROVIDED",
  validAfterTime: timestampOf(now),
  validBeforeTime: "9999-12-31T23:59:59Z",
})

/** Service accounts, with their keys and policies. */
export class Accounts implements Api {
  readonly paths = /^\/v1\/projects\/[^/]+\/serviceAccounts/
  private readonly accounts = new Map<string, Account>()
  private readonly everMade = new Set<string>()

  constructor(
    private readonly projects: Projects,
    private readonly policies: Policies,
  ) {}

  readonly methods: Api["methods"] = () => {
    const all = "/v1/projects/{project}/serviceAccounts"
    const one = `${all}/{account}`
    const on = (name: string, route: string, answer: (account: Account, call: Call) => object | undefined) =>
      method(`iam.serviceAccounts.${name}`, route, (call) => answer(this.get(call), call) ?? {})
    const setDisabled = (disabled: true | undefined) => (account: Account) => {
      account.resource = { ...account.resource, disabled }
      return {}
    }
    return [
      method("iam.serviceAccounts.create", `POST ${all}`, (call) => this.create(call)),
      method("iam.serviceAccounts.list", `GET ${all}`, ({ params, query, now }) => {
        const visible = this.in(this.projects.idOf(params.project)).filter(({ visibleAt }) => visibleAt <= now)
        const { items, nextPageToken } = pageOf(visible, ({ resource }) => resource.email, query)
        return { accounts: items?.map(({ resource }) => resource), nextPageToken }
      }),
      on("get", `GET ${one}`, ({ resource }) => resource),
      on("patch", `PATCH ${one}`, (account, call) => {
        const { serviceAccount, updateMask } = bodyOf(PatchRequest, call)
        const { displayName, description } = serviceAccount
        account.resource = masked(account.resource, { displayName, description }, updateMask, [
          "displayName",
          "description",
        ])
        return account.resource
      }),
      on("disable", `POST ${one}:disable`, setDisabled(true)),
      on("enable", `POST ${one}:enable`, setDisabled(undefined)),
      on("delete", `DELETE ${one}`, ({ resource }) => {
        this.accounts.delete(resource.email)
        this.policies.forget(resource.name)
        this.policies.bury(resource.email, resource.uniqueId)
        return {}
      }),
      on("getIamPolicy", `POST ${one}:getIamPolicy`, ({ resource }, call) => {
        const inBody = bodyOf(GetRequest, call).options?.requestedPolicyVersion
        return this.policies.get(resource.name, call.query.get("options.requestedPolicyVersion") ?? inBody)
      }),
      on("setIamPolicy", `POST ${one}:setIamPolicy`, ({ resource }, call) =>
        this.policies.set(resource.name, bodyOf(SetRequest, call), call.now),
      ),
      on("keys.create", `POST ${one}/keys`, createKey),
      on("keys.list", `GET ${one}/keys`, ({ keys }, { query }) => {
        const found = [...keys.keys()].filter(
          ({ keyType }) => !query.has("keyTypes") || query.getAll("keyTypes").includes(keyType),
        )
        return found.length > 0 ? { keys: found } : {}
      }),
      on("keys.get", `GET ${one}/keys/{key}`, keyIn),
      on("keys.delete", `DELETE ${one}/keys/{key}`, (account, call) => {
        const key = keyIn(account, call)
        if (key.keyType === "SYSTEM_MANAGED") throw invalid("A key that Google manages cannot be deleted.")
        account.keys.delete(key)
        return {}
      }),
    ]
  }

  readonly list: Api["list"] = () =>
    [...this.accounts.values()].map(({ resource }) => {
      return {
        account: resource.projectId,
        region: "global",
        type: "service-account",
        id: resource.email,
        tags: tagsOf(resource),
      }
    })

  find(email: string): Account | undefined {
    return this.accounts.get(email)
  }

  /** An account that was never made here is taken to exist outside, as those in a user's credentials do. */
  isRevoked(email: string): boolean {
    const account = this.accounts.get(email)
    return account ? account.resource.disabled === true : this.everMade.has(email)
  }

  /** Google's own agents, whose names start with `service-` and a number, always exist. */
  checkMember(member: string, now: number): void {
    const email = /^serviceAccount:((?!service-\d+@).+\.iam\.gserviceaccount\.com)$/.exec(member)?.[1]
    if (email && (this.accounts.get(email)?.visibleAt ?? Number.POSITIVE_INFINITY) > now) {
      throw invalid(`Service account ${email} does not exist.`)
    }
  }

  private in(project: string): ReadonlyArray<Account> {
    return [...this.accounts.values()].filter(({ resource }) => resource.projectId === project)
  }

  /** With `-` for the project, Google does not tell a missing account from a forbidden one. */
  private get({ params: { project, account: id }, now }: Call): Account {
    const candidates = project === "-" ? [...this.accounts.values()] : this.in(this.projects.idOf(project))
    const account = candidates.find(({ resource }) => resource.email === id || resource.uniqueId === id)
    if (account && account.visibleAt <= now) return account
    throw project === "-"
      ? forbidden("Permission denied on resource (or it may not exist).")
      : notFound(`Service account projects/${project}/serviceAccounts/${id} does not exist.`)
  }

  private create(call: Call): object {
    const projectId = this.projects.idOf(call.params.project)
    const { accountId, serviceAccount: { displayName, description } = {} } = bodyOf(CreateRequest, call)
    const email = `${accountId}@${projectId}.iam.gserviceaccount.com`
    if (this.accounts.has(email))
      throw alreadyExists(`Service account ${accountId} already exists within project projects/${projectId}.`)
    if (this.in(projectId).length >= maxAccounts)
      throw exhausted("Maximum number of service accounts on project reached.")
    const name = `projects/${projectId}/serviceAccounts/${email}`
    const resource = { name, projectId, email, uniqueId: newId(21), displayName, description }
    const keys = new Map([[newKey(name, "SYSTEM_MANAGED", call.now), undefined]])
    this.accounts.set(email, { resource, visibleAt: call.now + delayMillis, keys })
    this.everMade.add(email)
    return resource
  }
}

const keyIn = ({ keys }: Account, { params }: Call) =>
  [...keys.keys()].find(({ name }) => name.endsWith(`/${params.key}`)) ??
  refuse(notFound(`Service account key ${params.key} does not exist.`))

/** The reply holds the only copy of the private key. */
const createKey = ({ resource, keys }: Account, call: Call) => {
  bodyOf(KeyRequest, call)
  if ([...keys.values()].filter(Boolean).length >= maxKeys) throw failedPrecondition("Precondition check failed.")
  const key = newKey(resource.name, "USER_MANAGED", call.now)
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 })
  keys.set(key, publicKey)
  const file = {
    type: "service_account",
    project_id: resource.projectId,
    private_key_id: key.name.replace(/.*\//, ""),
    private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
    client_email: resource.email,
    client_id: resource.uniqueId,
    token_uri: `http://${call.headers.host}/token`,
  }
  const privateKeyData = Buffer.from(JSON.stringify(file)).toString("base64")
  return { ...key, privateKeyType: "TYPE_GOOGLE_CREDENTIALS_FILE", privateKeyData }
}
