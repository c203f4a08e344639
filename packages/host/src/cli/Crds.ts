import { Crd } from "@infra/core"
import { Effect } from "effect"
import { kinds } from "../Kinds.js"
import * as Command from "./Command.js"
import { toYaml } from "./manifests/Writing.js"
import { print } from "./Output.js"

export const command: Command.Command = Command.make({
  name: "crds",
  usage: "[flags]",
  help: [
    "Prints the CustomResourceDefinitions of this version, as YAML or as a List in JSON.",
    "",
    "  infra-provider crds | kubectl apply --server-side -f -",
  ],
  flags: {},
  run: () => {
    const items = kinds.map(Crd.manifest)
    return Effect.as(print({ json: { apiVersion: "v1", kind: "List", items }, text: toYaml(items) }), 0)
  },
})
