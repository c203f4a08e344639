import { Kubeconfig } from "@infra/core"
import { Plan } from "@infra/core/internal"
import { Effect } from "effect"
import * as Config from "../../Config.js"
import { kinds } from "../../Kinds.js"
import * as Layers from "../../Layers.js"
import * as Overrides from "../../Overrides.js"
import { checkControlPlane } from "../../Preflight.js"
import * as Admit from "../Admit.js"
import * as Command from "../Command.js"
import { type Finding, inOrder, isError, lineOf } from "../Finding.js"
import * as Flag from "../Flag.js"
import type { Subject } from "../manifests/Subjects.js"
import { CommandError, print } from "../Output.js"
import { propose } from "./Proposals.js"
import { linesOf, unrehearsedIn } from "./Text.js"

const exitCodes = { unchanged: 0, error: 1, changes: 2 } as const

/** A plan for manifests that would be refused is no plan, so it then has no entries. */
const planOf = (subjects: ReadonlyArray<Subject>, verb: "apply" | "delete") =>
  Effect.gen(function* () {
    yield* checkControlPlane(kinds, undefined)
    const { proposals, findings } = yield* propose(subjects, verb)
    return { findings, entries: findings.some(isError) ? [] : yield* Plan.make(proposals) }
  })

const conclude = (findings: ReadonlyArray<Finding>, entries: ReadonlyArray<Plan.Entry>) => {
  const refusals = findings.filter(isError).length
  const summary = Plan.summaryOf(entries, refusals)
  const { result, ...counts } = summary
  const body = refusals > 0 ? ["The manifests would be refused, so there is no plan."] : linesOf(entries, summary)
  const text = [...findings.map(lineOf), ...(findings.length > 0 ? [""] : []), ...body]
  const json = { result, summary: counts, findings, objects: entries, unrehearsed: unrehearsedIn(entries) }
  return Effect.as(print({ json, text }), exitCodes[result])
}

export const command: Command.Command = Command.make({
  name: "plan",
  usage: "-f PATH --config FILE [flags]",
  help: [
    "Says what applying the manifests would create, change, restart or delete in the cloud, the garden and the data",
    "plane, and what cannot be known yet. It runs the controllers against what is there, and writes nothing anywhere.",
    "Exits 0 for no change, 2 for changes and 1 for an error.",
    "",
    "  infra-provider plan -f orders.yaml --config config.yaml",
    "  infra-provider plan -f team/ --delete --config config.yaml -o json",
  ],
  flags: {
    filename: Flag.files,
    recursive: Flag.recursive,
    delete: Flag.toggle({ help: "plan the deletion of the objects, as by kubectl delete -f" }),
    namespace: Flag.namespace("the namespace of objects that name none (default: the context's)"),
    config: Flag.config,
    kubeconfig: Flag.kubeconfig,
    context: Flag.context,
    "enable-gitops-v2": Flag.toggle({ help: "give this if the host has it" }),
    "enable-o11y-agent": Flag.toggle({ help: "give this if the host has it" }),
  },
  run: ({ filename, recursive, delete: deleting, namespace: given, ...flags }) =>
    Effect.gen(function* () {
      if (filename.length === 0) return yield* Command.misuse("plan", "name the manifests with -f")
      const settings = yield* Overrides.apply(flags, yield* Config.load(flags.config))
      const selected = yield* Kubeconfig.select({ file: flags.kubeconfig, context: flags.context })
      const namespace = given ?? selected.namespace
      const { files, subjects, findings: unread } = yield* Admit.gather(filename, { namespace, recursive })
      if (unread.some(isError)) return yield* conclude(inOrder(files, unread), [])
      if (!subjects.some(({ resource }) => resource))
        return yield* new CommandError({ message: `there are no objects of ours in ${filename.join(", ")}` })
      const { findings, entries } = yield* planOf(subjects, deleting ? "delete" : "apply").pipe(
        Effect.provide(Layers.make(flags, settings)),
        Effect.provide(Plan.layer),
      )
      return yield* conclude(inOrder(files, [...unread, ...findings]), entries)
    }),
})
