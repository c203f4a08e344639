import { createPrivateKey } from "node:crypto"
import { type CloudAccess, CloudError, type StringMap } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Effect, Redacted, Schema } from "effect"
import type { AuthClient } from "google-auth-library"
import { classify } from "./Errors.js"
import { type Options, originOf, timeoutOf } from "./Options.js"
import { timed } from "./Timeout.js"

/** Gives the headers that sign a request, and renews the token when that is due. */
export type Signer = Effect.Effect<StringMap, CloudError>

const scopes = ["https://www.googleapis.com/auth/cloud-platform"]
const secretKey = "serviceaccount.json"

/** All that is read of a Secret. Other kinds of credentials name files, programs and URLs, which the host would then use. */
const decodeKey = Schema.decodeUnknown(
  Schema.parseJson(
    Schema.Struct({
      type: Schema.Literal("service_account"),
      project_id: Schema.String,
      client_email: Schema.NonEmptyString,
      private_key_id: Schema.optional(Schema.String),
      private_key: Schema.String,
    }),
  ),
)

const denied = (message: string) => new CloudError({ kind: "Denied", message })

const keyOf = ({ accountId, assumeRole }: CloudAccess, secret: StringMap) =>
  Effect.gen(function* () {
    // The decoder's own complaint would quote the key.
    const key = yield* Effect.mapError(decodeKey(secret[secretKey]), () =>
      denied(
        `The Secret needs the key ${secretKey}: JSON of the type service_account, with project_id, client_email and private_key. No other type is accepted`,
      ),
    )
    yield* Effect.try({
      try: () => createPrivateKey(key.private_key),
      catch: () => denied(`The private_key in the Secret's ${secretKey} is not a key in PEM form`),
    })
    // Gardener builds in the project that the key names.
    if (!assumeRole && key.project_id !== accountId)
      return yield* denied(`The credentials belong to the GCP project ${key.project_id}, not ${accountId}`)
    return key
  })

const sourceOf = (access: CloudAccess, options: Options): Effect.Effect<AuthClient, CloudError> =>
  Effect.gen(function* () {
    const key = access.secret && (yield* keyOf(access, Redacted.value(access.secret)))
    const { GoogleAuth, JWT, OAuth2Client } = yield* Effect.promise(() => import("google-auth-library"))
    if (key) {
      const { client_email: email, private_key, private_key_id: keyId } = key
      // The key's own token_uri is not passed on. The library has Google's built in, which `endpoint` must replace too.
      const client = new JWT({ email, key: private_key, keyId, scopes })
      const url = new URL(`${originOf(options, "oauth2")}/token`)
      const { request } = client.transporter.interceptors
      request.add({
        resolved: async (config) => (config.url.hostname === "oauth2.googleapis.com" ? { ...config, url } : config),
      })
      return client
    }
    const { accessToken: access_token } = options
    if (access_token) return new OAuth2Client({ credentials: { access_token } })
    return yield* Effect.tryPromise({
      try: () => new GoogleAuth({ scopes, projectId: access.accountId }).getClient(),
      catch: () =>
        denied("The host has no Application Default Credentials. Give it some, or give the Account a Secret"),
    })
  })

const impersonate = (sourceClient: AuthClient, role: NonNullable<CloudAccess["assumeRole"]>, options: Options) =>
  Effect.gen(function* () {
    const invalid = (message: string) => new CloudError({ kind: "Invalid", message })
    if (!/^[-\w]+@[-\w.]+\.gserviceaccount\.com$/.test(role.role))
      return yield* invalid(`On GCP the role to assume is a service account's email, which ${role.role} is not`)
    if (role.externalId !== undefined) return yield* invalid("GCP has no external ids; remove assumeRole.externalId")
    const { Impersonated } = yield* Effect.promise(() => import("google-auth-library"))
    const endpoint = originOf(options, "iamcredentials")
    return new Impersonated({ sourceClient, targetPrincipal: role.role, targetScopes: scopes, endpoint })
  })

export const signerOf = (access: CloudAccess, options: Options): Effect.Effect<Signer, CloudError> =>
  Effect.gen(function* () {
    const { assumeRole } = access
    const source = timed(yield* sourceOf(access, options), options)
    const client = assumeRole ? yield* impersonate(source, assumeRole, options) : source
    // A token is fetched on the way to some other call, which must not get the blame.
    const action = assumeRole ? `iam.serviceAccounts.getAccessToken of ${assumeRole.role}` : "Signing in"
    const sign = Effect.tryPromise({
      try: async () => Object.fromEntries(await client.getRequestHeaders()),
      catch: (cause) => {
        const error = classify(action, cause)
        return error.kind === "Unavailable" || error.kind === "Throttled" ? error : denied(error.message)
      },
    })
    // It takes up to two requests, and those to the metadata server have no timeout.
    return Driver.within(2 * timeoutOf(options), action, sign)
  })
