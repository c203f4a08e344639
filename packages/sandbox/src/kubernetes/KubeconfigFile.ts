import * as Yaml from "yaml"
import type { KeyPair } from "../system/Pki.js"

interface Access {
  /** One context for each name; the first is current. */
  readonly contexts: readonly [string, ...Array<string>]
  readonly url: string
  readonly ca: string
  readonly credentials: { readonly token: string } | KeyPair
}

export const base64 = (text: string): string => Buffer.from(text).toString("base64")

export const render = ({ contexts, url, ca, credentials }: Access): string =>
  Yaml.stringify(
    {
      apiVersion: "v1",
      kind: "Config",
      "current-context": contexts[0],
      contexts: contexts.map((name) => ({ name, context: { cluster: name, user: contexts[0] } })),
      clusters: contexts.map((name) => ({ name, cluster: { server: url, "certificate-authority-data": base64(ca) } })),
      users: [
        {
          name: contexts[0],
          user:
            "token" in credentials
              ? credentials
              : { "client-certificate-data": base64(credentials.cert), "client-key-data": base64(credentials.key) },
        },
      ],
    },
    { lineWidth: 0 },
  )
