import { Namespace, Secret } from "@infra/core"
import { counted } from "@infra/core/internal"
import { Effect, Either } from "effect"
import { kinds } from "../../Kinds.js"
import * as Admit from "../Admit.js"
import * as Command from "../Command.js"
import { inOrder, isError, lineOf } from "../Finding.js"
import * as Flag from "../Flag.js"
import { toYaml } from "../manifests/Writing.js"
import { CommandError, note, Output, print } from "../Output.js"
import { validate } from "./Validation.js"

const referable = [...kinds, Secret, Namespace].map(({ kind }) => kind)

const external: Flag.Flag<ReadonlyArray<string>> = {
  value: "KIND,...",
  help: "kinds that are kept elsewhere, such as Secret,Provider: references to them need not be in the files",
  read: (given) =>
    Either.all(
      given
        .flatMap((list) => list.split(","))
        .map((word) => referable.find((kind) => kind.toLowerCase() === word.trim().toLowerCase().replace(/s$/, "")))
        .map((kind) => Either.fromNullable(kind, () => `kinds among ${referable.join(", ")}`)),
    ),
}

const some = (count: number, noun: string): string => (count > 0 ? counted(count, noun) : `no ${noun}s`)

export const command: Command.Command = Command.make({
  name: "validate",
  usage: "-f PATH [flags]",
  help: [
    "Defaults and validates manifests as the API server and the webhooks would on creating them. It needs no cluster.",
    "References are resolved among the files, in any order. Exits 0 if there are no errors, and otherwise 1.",
    "",
    "  infra-provider validate -f platform/ -f team/ --strict --external Secret",
    "  kustomize build . | infra-provider validate -f -",
  ],
  flags: {
    filename: Flag.files,
    recursive: Flag.recursive,
    namespace: Flag.namespace('the namespace of objects that name none (default "default")'),
    strict: Flag.toggle({ help: "a reference to something that is not in the files is an error, and not a warning" }),
    external,
    print: Flag.toggle({ help: "print the objects with their defaults, if all are valid" }),
  },
  run: ({ filename, recursive, namespace = "default", ...options }) =>
    Effect.gen(function* () {
      if (filename.length === 0) return yield* Command.misuse("validate", "name the manifests with -f")
      const { files, subjects, findings: unread } = yield* Admit.gather(filename, { namespace, recursive })
      if (subjects.length + unread.length === 0) {
        // A generator that failed leaves an empty pipe, which must not pass for a valid one.
        return yield* new CommandError({ message: `there are no objects in ${filename.join(", ")}` })
      }
      const { objects, findings: found } = yield* validate(subjects, options)
      const findings = inOrder(files, [...unread, ...found])
      const errors = findings.filter(isError).length
      const checked = subjects.filter(({ ours }) => ours).length
      const [skipped, warnings, valid] = [subjects.length - checked, findings.length - errors, errors === 0]
      const others = skipped > 0 ? ` (and ${skipped} of other kinds, not checked)` : ""
      const scope = `${some(checked, "object")}${others} in ${some(files.length, "file")}`
      const report = [...findings.map(lineOf), `${scope}: ${some(errors, "error")}, ${some(warnings, "warning")}`]

      const printed = options.print && valid ? objects : undefined
      const json = {
        valid,
        summary: { files: files.length, checked, skipped, errors, warnings },
        findings,
        objects: printed,
      }
      if (options.print && !(yield* Output).json) yield* note(report.join("\n"))
      yield* print({ json, text: options.print ? toYaml(printed ?? []) : report })
      return valid ? 0 : 1
    }),
})
