import { projectNamespace } from "../../gardener/Kinds.js"
import type { Manifest } from "../../kubernetes/Manifests.js"
import { secretKey } from "./Config.js"

const project = "sandbox-project"

/** The key file of a service account in the sandbox's project. It is worth nothing anywhere else. */
export const keyFileOf = (account: string, privateKey: string, endpoint: string): string =>
  JSON.stringify({
    type: "service_account",
    project_id: project,
    client_email: `${account}@${project}.iam.gserviceaccount.com`,
    private_key_id: "0".repeat(40),
    private_key: privateKey,
    token_uri: `${endpoint}/token`,
  })

const metadata = { namespace: projectNamespace, name: "gcp-sandbox" }

/** What the garden's owner would have made for `examples/platform-gcp.yaml`. */
export const manifestsOf = (keyFile: string): ReadonlyArray<Manifest> => [
  { apiVersion: "v1", kind: "Secret", metadata, stringData: { [secretKey]: keyFile } },
  {
    apiVersion: "security.gardener.cloud/v1alpha1",
    kind: "CredentialsBinding",
    metadata,
    provider: { type: "gcp" },
    credentialsRef: { apiVersion: "v1", kind: "Secret", ...metadata },
  },
]
