import { parseArgs } from "node:util"
import { Data, Either, Schema } from "effect"
import { ClusterAction, ClusterName, ProcessAction, Role } from "../control/Protocol.js"

class UsageError extends Data.TaggedError("UsageError")<{ readonly message: string }> {}

type Command =
  /** `supervise` is how `up` and `run` start the supervisor, and is not for users. */
  | { readonly name: "up" | "run" | "supervise"; readonly empty: boolean; readonly all: boolean }
  | { readonly name: "help" | "env" | "cloud list" | "down" }
  | { readonly name: "kubeconfig"; readonly namespace: string; readonly network: string }
  | { readonly name: "host"; readonly action: ProcessAction }
  | { readonly name: "role"; readonly action: ProcessAction; readonly role: Role }
  | { readonly name: "cluster"; readonly action: ClusterAction; readonly cluster: string }

export interface Invocation {
  readonly command: Command
  readonly dir: string
}

export const help = `Runs infra-provider on this machine, against real Kubernetes and stand-ins for the cloud.

Usage: infra-sandbox COMMAND [--dir DIR]

  up [--empty] [--all]          start in the background, and return when ready
  run [--empty] [--all]         the same in the foreground, until Ctrl-C
  env                           print export lines for a shell
  kubeconfig NAMESPACE/NETWORK  print the path of that data plane's kubeconfig
  host kill|stop|start          SIGKILL, SIGTERM or restart the host
  role kill|stop|start ROLE     the same for a role that --all has started
  cluster create NAME           start a plain Kubernetes cluster, and print the path of its kubeconfig
  cluster stop|start NAME       take it off the air, or bring it back with its data
  cluster delete NAME           remove it, with its data
  cloud list                    print every live cloud resource, as JSON
  down                          stop every process of the sandbox

  --dir DIR  where the sandbox keeps its files (default: .sandbox)
  --empty    apply no examples
  --all      also start the roles: ${Role.literals.join(", ")}

Variables:
  INFRA_SANDBOX_PROGRAMS  a directory that holds the programs, in place of installing them
  INFRA_UPSTREAM_CRDS     a directory of Gardener's and TiDB Operator's own schemas
  XDG_CACHE_HOME          where programs are installed (default: ~/.cache)`

const options = {
  dir: { type: "string", default: ".sandbox" },
  empty: { type: "boolean", default: false },
  all: { type: "boolean", default: false },
  help: { type: "boolean", short: "h", default: false },
} as const

const isClusterCommand = Schema.is(Schema.Tuple(ClusterAction, ClusterName))

const isRoleCommand = Schema.is(Schema.Tuple(ProcessAction, Role))

const commandOf = (
  [name, ...operands]: ReadonlyArray<string>,
  { empty, all }: { readonly empty: boolean; readonly all: boolean },
): Either.Either<Command, string> => {
  const rest = operands.join(" ")
  const alone = (command: Command) => (rest ? Either.left(`${name} does not take "${rest}"`) : Either.right(command))
  if (name === undefined) return Either.left("no command was given")
  if (name === "up" || name === "run" || name === "supervise") return alone({ name, empty, all })
  if (empty || all) return Either.left("--empty and --all go only with up and run")
  switch (name) {
    case "help":
    case "env":
    case "down":
      return alone({ name })
    case "cloud":
      return rest === "list" ? Either.right({ name: "cloud list" }) : Either.left("cloud must be followed by list")
    case "host":
      return rest === "kill" || rest === "stop" || rest === "start"
        ? Either.right({ name, action: rest })
        : Either.left("host must be followed by kill, stop or start")
    case "role":
      return isRoleCommand(operands)
        ? Either.right({ name, action: operands[0], role: operands[1] })
        : Either.left(`role must be followed by kill, stop or start, and one of ${Role.literals.join(", ")}`)
    case "cluster":
      return isClusterCommand(operands)
        ? Either.right({ name, action: operands[0], cluster: operands[1] })
        : Either.left("cluster must be followed by create, stop, start or delete, and a DNS label such as lab")
    case "kubeconfig": {
      const [, namespace, network] = /^([a-z0-9-]+)\/([a-z0-9.-]+)$/.exec(rest) ?? []
      return namespace && network
        ? Either.right({ name, namespace, network })
        : Either.left("kubeconfig must be followed by NAMESPACE/NETWORK, such as default/shop")
    }
    default:
      return Either.left(`there is no command "${name}"`)
  }
}

export const parse = (args: ReadonlyArray<string>): Either.Either<Invocation, UsageError> =>
  Either.gen(function* () {
    const { values, positionals } = yield* Either.try({
      try: () => parseArgs({ args: [...args], options, allowPositionals: true }),
      // Node's first sentence names the fault; the others are about its own syntax.
      catch: (error) => (error instanceof Error ? error.message : String(error)).replace(/\.\s.*/s, ""),
    })
    if (values.dir === "") return yield* Either.left("--dir must name a directory")
    const command: Command = values.help ? { name: "help" } : yield* commandOf(positionals, values)
    return { command, dir: values.dir }
  }).pipe(Either.mapLeft((problem) => new UsageError({ message: `${problem}. See infra-sandbox --help.` })))
