import { readFileSync } from "node:fs"
import { Crd, Election, Rbac } from "@infra/core"
import { configurationsOf } from "@infra/webhooks"
import { ApiKey } from "./ApiKey.js"
import { controller } from "./Controller.js"
import { routes } from "./Webhook.js"

const [url, caFile] = process.argv.slice(2)
if (!url || !caFile) throw new Error("Usage: manifests.js WEBHOOK_URL CA_FILE")

const caBundle = readFileSync(caFile).toString("base64")
const permissions = [controller, Election, ...routes].flatMap((part) => part.permissions)
const items = [
  Crd.manifest(ApiKey),
  {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "api-keys" },
    rules: Rbac.rules(permissions),
  },
  ...configurationsOf(routes, { name: "api-keys", clientConfig: (path) => ({ url: url + path, caBundle }) }),
]

console.log(JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 2))
