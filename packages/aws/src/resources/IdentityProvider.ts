import type { GetOpenIDConnectProviderResponse } from "@aws-sdk/client-iam"
import type { Claim, CloudResource, Found, Update } from "@infra/core"
import { Array as Arrays, Effect } from "effect"
import { audience } from "../Dialect.js"
import { iamArn, type Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"
import { gone, traitsOf } from "./Iam.js"

export const arnOf = (session: Session, issuer: string): string =>
  iamArn(session, `oidc-provider/${issuer.replace(/^https:\/\//, "")}`)

export const make = (session: Session, issuer: string): CloudResource => {
  const { iam } = session
  const arn = arnOf(session, issuer)

  // No thumbprint is given: IAM then checks the issuer's certificate itself.
  const create = (claim: Claim) =>
    iam.change("CreateOpenIDConnectProvider", (client, abort) =>
      client.createOpenIDConnectProvider({ Url: issuer, ClientIDList: [audience], Tags: tagsOf(claim) }, abort),
    )

  const addAudience: Update = {
    description: `add the audience ${audience}`,
    apply: iam.change("AddClientIDToOpenIDConnectProvider", (client, abort) =>
      client.addClientIDToOpenIDConnectProvider({ OpenIDConnectProviderArn: arn, ClientID: audience }, abort),
    ),
  }

  const found = (claim: Claim, id: string, { Tags, ClientIDList }: GetOpenIDConnectProviderResponse): Found => {
    const remove = iam
      .change("DeleteOpenIDConnectProvider", (client, abort) =>
        client.deleteOpenIDConnectProvider({ OpenIDConnectProviderArn: id }, abort),
      )
      .pipe(gone, Effect.asVoid)
    // A data plane that is made again has a new issuer, and nobody should go on believing the old one.
    const replace = { description: `replace it with ${arn}`, apply: Effect.zipRight(remove, create(claim)) }
    const updates = id !== arn ? [replace] : ClientIDList?.includes(audience) ? [] : [addAudience]
    return { id, tag: ownerTagOf(Tags), updates: () => Effect.succeed(updates), delete: remove }
  }

  const look = (claim: Claim, id: string) =>
    iam
      .read("GetOpenIDConnectProvider", (client, abort) =>
        client.getOpenIDConnectProvider({ OpenIDConnectProviderArn: id }, abort),
      )
      .pipe(
        gone,
        Effect.map((provider) => (provider ? [found(claim, id, provider)] : [])),
      )

  return {
    purpose: "identity-provider",
    noun: "IAM identity provider",
    wanted: [issuer, audience],
    ...traitsOf(session),
    observe: (claim, recordedId = arn) =>
      Effect.map(
        Effect.forEach(new Set([arn, recordedId]), (id) => look(claim, id)),
        Arrays.flatten,
      ),
    create: (claim) => Effect.as(create(claim), arn),
  }
}
