import type { Command } from "./Command.js"

export interface Entry {
  readonly summary: string
  /** A command's code is loaded only when it runs, so that none pays for the cloud SDKs of another. */
  readonly load: () => Promise<{ readonly command: Command }>
}

export const commands: ReadonlyMap<string, Entry> = new Map<string, Entry>([
  ["validate", { summary: "check manifests, without a cluster", load: () => import("./validate/Command.js") }],
  [
    "status",
    { summary: "show the objects as a tree, and what each is waiting for", load: () => import("./status/Command.js") },
  ],
  ["plan", { summary: "say what applying manifests would do", load: () => import("./plan/Command.js") }],
  ["crds", { summary: "print the CustomResourceDefinitions", load: () => import("./Crds.js") }],
  [
    "orphans",
    { summary: "list cloud resources whose owner is gone, or delete some", load: () => import("./orphans/Command.js") },
  ],
  ["gateway", { summary: "serve the tenants of a serverless pool", load: () => import("./gateway/Command.js") }],
  ["version", { summary: "print the version, as --version does", load: () => import("./Version.js") }],
])
