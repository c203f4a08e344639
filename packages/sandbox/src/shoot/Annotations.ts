import { Effect } from "effect"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import { Pod } from "../kubernetes/Workloads.js"
import type { Process } from "./Process.js"

/** How a program reads and writes its pod's annotations. */
export const of = (
  server: ApiServer,
  { metadata: { namespace, name, uid } }: Pod,
): Pick<Process, "annotate" | "annotations"> => ({
  annotations: Effect.match(server.kube.get(Pod, { namespace, name }), {
    onSuccess: (pod) => pod?.metadata.annotations ?? {},
    onFailure: () => ({}),
  }),
  // With no resource version, since the kubelet and the Job controller write to the pod meanwhile.
  annotate: (annotations) =>
    server
      .send(`/api/v1/namespaces/${namespace}/pods/${name}`, {
        method: "PATCH",
        headers: { "content-type": "application/merge-patch+json" },
        body: JSON.stringify({ metadata: { uid, annotations } }),
      })
      .pipe(Effect.ignoreLogged),
})
