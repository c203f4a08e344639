import { appendFileSync, existsSync, readFileSync } from "node:fs"
import * as path from "node:path"
import { Kube, type KubeClient, Kubeconfig, type KubeconfigError } from "@infra/core"
import { Sandbox } from "@infra/sandbox"
import { Context, Effect, Schema, type Scope } from "effect"
import { attempt, type SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { Tally } from "./Tally.js"

/** The sandbox that a soak runs in, and the record of what has been done to it. */
export class Stage extends Context.Tag("soak/Stage")<
  Stage,
  {
    readonly sandbox: Sandbox
    /** Administrators, whose connections no relay cuts. */
    readonly kube: KubeClient
    readonly garden: KubeClient
    readonly tally: Tally
    /** Adds a line to `soak.log`. */
    readonly note: (line: string) => Effect.Effect<void>
    /** The lines of a file among the sandbox's logs. */
    readonly linesOf: (file: string) => ReadonlyArray<string>
  }
>() {}

export const connect = (kubeconfig: string | undefined): Effect.Effect<KubeClient, KubeconfigError, Scope.Scope> =>
  Effect.flatMap(Kubeconfig.load(kubeconfig), (connection) => Kube.connect(connection, { fieldManager: "soak" }))

/** Those of a log's lines that are JSON of this shape. */
export const entriesOf = <A, I>(schema: Schema.Schema<A, I>, lines: ReadonlyArray<string>): ReadonlyArray<A> => {
  const decode = Schema.decodeUnknownOption(Schema.parseJson(schema))
  return lines.map((line) => decode(line)).flatMap((entry) => (entry._tag === "Some" ? [entry.value] : []))
}

export const make = (dir: string): Effect.Effect<Stage["Type"], SandboxError | KubeconfigError, Scope.Scope> =>
  Effect.gen(function* () {
    const sandbox = yield* Effect.acquireRelease(
      attempt("start the sandbox", () => Sandbox.up({ dir, empty: true })),
      (sandbox) => Effect.ignoreLogged(attempt("stop the sandbox", sandbox.down)),
    )
    const logOf = (file: string) => path.join(sandbox.dir, "logs", file)
    return {
      sandbox,
      kube: yield* connect(sandbox.env.KUBECONFIG),
      garden: yield* connect(sandbox.env.GARDEN_KUBECONFIG),
      tally: new Tally(),
      note: (line) => Effect.sync(() => appendFileSync(logOf("soak.log"), `${new Date().toISOString()} ${line}\n`)),
      linesOf: (file) => (existsSync(logOf(file)) ? readFileSync(logOf(file), "utf8").split("\n").filter(Boolean) : []),
    }
  })
