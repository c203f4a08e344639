import { Kind, Kube } from "@infra/core"
import { Effect } from "effect"
import { StartupError } from "./StartupError.js"

const remedies: Readonly<Record<number, string>> = {
  401: "Check the credentials in the kubeconfig",
  403: "Run as the Helm chart's ServiceAccount, with its watchNamespace as --namespace",
  404: "Install the Helm chart, or run: infra-provider crds | kubectl apply --server-side -f -",
}

const unreachable = "Check that the API server is running, and that --kubeconfig or KUBECONFIG points to it"

/** Watches retry for ever, which is right later on. At the start, a control plane that can't be used is an error. */
export const checkControlPlane = (
  kinds: ReadonlyArray<Kind.Resource>,
  namespace: string | undefined,
): Effect.Effect<void, StartupError, Kube> =>
  Effect.gen(function* () {
    const { api } = yield* Kube
    for (const kind of kinds) {
      yield* api.list(kind, { namespace, limit: 1, metadataOnly: true }).pipe(
        Effect.mapError((error) =>
          error._tag === "Unreachable"
            ? new StartupError({ message: error.message, remedy: unreachable })
            : new StartupError({
                message: `cannot list ${Kind.qualifiedName(kind)}: ${error.message}`,
                remedy: remedies[error.code] ?? unreachable,
              }),
        ),
      )
    }
  })
