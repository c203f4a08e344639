import { Kube, type KubeClient, Kubeconfig } from "@infra/core"
import { didYouMean } from "@infra/core/internal"
import { Clock, Effect, Either, Logger, LogLevel, type Scope } from "effect"
import { kinds } from "../../Kinds.js"
import * as Command from "../Command.js"
import * as Flag from "../Flag.js"
import { CommandError, note, Output, print } from "../Output.js"
import * as Selector from "./Selector.js"
import * as Survey from "./Survey.js"
import { linesOf } from "./Text.js"
import { selects, treeOf } from "./Tree.js"
import { watch } from "./Watch.js"

export interface Request {
  readonly selector: Selector.Selector | undefined
  /** Undefined for all. */
  readonly namespace: string | undefined
  readonly watch: boolean
  readonly all: boolean
}

const checkFound = ({ items, forbidden }: Survey.Survey, { selector, namespace }: Request) => {
  if (!selector) return Effect.void
  const { kind, name } = selector
  const isNamespaced = kinds.some((it) => it.kind === kind && it.scope === "Namespaced")
  const where = namespace && isNamespaced ? ` in the namespace ${namespace}` : ""
  if (forbidden.includes(kind)) return new CommandError({ message: `you may not list ${kind}s${where}` })
  if (!name || items.some((item) => selects(selector, item))) return Effect.void
  const names = items.filter((item) => item.kind === kind).map((item) => item.name)
  return new CommandError({ message: `there is no ${kind} ${name}${where}${didYouMean(name, names)}` })
}

export const show = (kube: KubeClient, request: Request): Effect.Effect<void, Command.Failure, Output | Scope.Scope> =>
  Effect.gen(function* () {
    const { selector, namespace } = request
    const survey = yield* Survey.take(kube, namespace)
    yield* checkFound(survey, request)
    const { forbidden } = survey
    // No tenant is surprised at not seeing the platform's objects, but one of their own kinds would seem to have none.
    const hidden = kinds.filter(({ kind, scope }) => scope === "Namespaced" && forbidden.includes(kind))
    if (hidden.length > 0)
      yield* note(`Not shown, since you may not list them: ${hidden.map(({ plural }) => plural).join(", ")}`)
    const style = { namespaces: namespace === undefined, fold: !request.all }
    if (request.watch) return yield* watch(kube, survey, selector, style)
    const roots = treeOf(survey, selector)
    const text = roots.length > 0 ? linesOf(roots, style, yield* Clock.currentTimeMillis) : []
    yield* print({ json: { namespace, roots, forbidden }, text })
    // In the wrong namespace the platform's objects alone would look as if all were well.
    const isBare = !selector && namespace !== undefined && !survey.items.some((item) => item.namespace)
    if ((roots.length === 0 || isBare) && !(yield* Output).json)
      yield* note(`Nothing was found${namespace ? ` in the namespace ${namespace}; -A looks in all` : ""}`)
  })

export const command: Command.Command = Command.make({
  name: "status",
  usage: "[KIND[/NAME]] [flags]",
  help: [
    "Shows the tree from Providers to jobs, and what each object is waiting for. With KIND or KIND/NAME, shows",
    "only those objects and what is above and below them. It only reads, and exits 0 whether or not they are ready.",
    "",
    "  infra-provider status -A",
    "  infra-provider status cluster/orders -n shop --watch",
  ],
  flags: {
    namespace: Flag.namespace("the namespace to show (default: the context's)"),
    "all-namespaces": Flag.toggle({ short: "A", help: "show every namespace" }),
    watch: Flag.toggle({
      short: "w",
      help: "follow changes: redraws on a terminal, and otherwise prints a line for each",
    }),
    all: Flag.toggle({ help: "list every job that has succeeded, and not only the newest of each kind" }),
    kubeconfig: Flag.kubeconfig,
    context: Flag.context,
  },
  maxOperands: 2,
  run: (flags, operands) =>
    Effect.gen(function* () {
      const selector = yield* Either.mapLeft(Selector.parse(operands), (problem) => Command.misuse("status", problem))
      const selected = yield* Kubeconfig.select({ file: flags.kubeconfig, context: flags.context })
      const namespace = flags["all-namespaces"] ? undefined : (flags.namespace ?? selected.namespace)
      const kube = yield* Kube.connect(selected.connection, { fieldManager: "infra-provider-status" })
      yield* show(kube, { ...flags, selector, namespace })
      return 0
      // Each of ten watches would log its every retry.
    }).pipe(Logger.withMinimumLogLevel(LogLevel.Error)),
})
