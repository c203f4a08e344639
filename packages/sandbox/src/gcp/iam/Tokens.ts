import { randomBytes, verify } from "node:crypto"
import { Option, Schema } from "effect"
import { type Api, bodyOf, type Call, type Identity, method, opaque, timestampOf } from "../Api.js"
import { forbidden, invalid, unauthenticated } from "../Refusal.js"
import type { Accounts } from "./Accounts.js"

/** The bearer token of the stand-ins, and of whoever plays a customer. Every other token counts as the host's. */
export const otherToken = "sandbox-other"

const lifetimeSeconds = 3600

const issuerOf = Schema.decodeUnknownOption(
  Schema.compose(Schema.StringFromBase64Url, Schema.parseJson(Schema.Struct({ iss: Schema.String }))),
)

const ImpersonationRequest = Schema.Struct({
  scope: Schema.NonEmptyArray(Schema.String),
  lifetime: Schema.optional(Schema.String.pipe(Schema.pattern(/^\d+s$/))),
  ...opaque("delegates"),
})

/** OAuth, the token exchange of the Security Token Service, and IAM Credentials. */
export class Tokens implements Api {
  readonly paths = /token$/i
  private readonly issued = new Map<string, Identity>([
    [otherToken, { caller: "other" }],
    ["sandbox-host", { caller: "host", holder: "host" }],
    ["sandbox-reader", { caller: "host", holder: "reader" }],
    ["sandbox-quotas", { caller: "host", holder: "quotas" }],
  ])

  constructor(private readonly accounts: Accounts) {}

  readonly methods: Api["methods"] = () => [
    ...["/token", "/oauth2/v4/token", "/v1/token"].map((path) =>
      method("oauth2.token", `POST ${path}`, (call) => this.grant(call)),
    ),
    method(
      "iamcredentials.serviceAccounts.generateAccessToken",
      "POST /v1/projects/-/serviceAccounts/{email}:generateAccessToken",
      (call) => this.impersonate(call),
    ),
  ]

  readonly list: Api["list"] = () => []

  /** Any token will do, but for one of an account or a key that has been deleted or disabled. */
  identify(authorization: string | undefined): Identity {
    const token = /^Bearer (\S+)$/.exec(authorization ?? "")?.[1]
    if (!token) throw unauthenticated("Request is missing required authentication credential.", "required")
    const signer = this.signerOf(token)
    const identity = this.issued.get(token) ?? { caller: "host", email: signer?.email }
    if (signer?.isValid === false || this.accounts.isRevoked(identity.email ?? "")) {
      throw unauthenticated("Request had invalid authentication credentials.")
    }
    return identity
  }

  /** Undefined for what is no JWT. The signature can be checked only for an account that was made here. */
  private signerOf(jwt: string): { readonly email: string; readonly isValid: boolean } | undefined {
    const [header, claims, signature = ""] = jwt.split(".")
    const email = Option.getOrUndefined(issuerOf(claims))?.iss
    if (!email) return undefined
    const keys = this.accounts.find(email)?.keys.values()
    const [data, proof] = [Buffer.from(`${header}.${claims}`), Buffer.from(signature, "base64url")]
    const isSigned = !keys || [...keys].some((key) => key && verify("sha256", data, key, proof))
    return { email, isValid: isSigned && !this.accounts.isRevoked(email) }
  }

  private issue(identity: Identity): string {
    const token = `sandbox-${randomBytes(16).toString("hex")}`
    this.issued.set(token, identity)
    return token
  }

  private grant({ bytes }: Call): object {
    const form = new URLSearchParams(bytes.toString())
    const type = form.get("grant_type")?.replace("urn:ietf:params:oauth:grant-type:", "")
    const proof = { "jwt-bearer": "assertion", refresh_token: "refresh_token", "token-exchange": "subject_token" }[
      type ?? ""
    ]
    if (!proof) throw invalid(`Invalid grant_type: ${type}`, "unsupported_grant_type")
    if (!form.get(proof)) throw invalid(`Missing required parameter: ${proof}`, "invalid_request")
    const signer = this.signerOf(form.get("assertion") ?? "")
    if (type === "jwt-bearer" && !signer?.isValid) throw invalid("Invalid JWT Signature.", "invalid_grant")
    const token = this.issue({ caller: "host", email: signer?.email })
    return { access_token: token, token_type: "Bearer", expires_in: lifetimeSeconds }
  }

  private impersonate(call: Call): object {
    const { email = "" } = call.params
    const seconds = Number.parseInt(bodyOf(ImpersonationRequest, call).lifetime ?? `${lifetimeSeconds}s`, 10)
    if (seconds > lifetimeSeconds) throw invalid(`The lifetime may be at most ${lifetimeSeconds}s.`)
    if (!email.endsWith(".gserviceaccount.com")) throw invalid(`Invalid form of account ID ${email}.`)
    if (this.accounts.isRevoked(email)) {
      throw forbidden("Permission 'iam.serviceAccounts.getAccessToken' denied on resource (or it may not exist).")
    }
    return {
      accessToken: this.issue({ caller: call.caller, holder: call.holder, email }),
      expireTime: timestampOf(call.now + seconds * 1000),
    }
  }
}
