import { isNotFound, type Kind, Owner, type Ref, type ResolvedConfig, Waiting } from "@infra/core"
import { Jobs, OwnSecret, Pods, type Target } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import type { TenantJob } from "../api/Jobs.js"
import { placementOf } from "../pools/Blueprint.js"
import type { Home } from "../pools/Home.js"
import { components } from "../pools/Isolation.js"
import type { Plan } from "./Work.js"

// A job's objects in its pool's namespace: a Secret, and a Job with one pod, which is never replaced.

/** The program that a kind of job runs. */
export interface Tool<J extends TenantJob> {
  /** `files` join the Secret, which is at `folder`. `$(PASSWORD)` in the command is root's password. */
  readonly designOf: (
    spec: J["spec"],
    plan: Plan,
    images: ResolvedConfig["images"],
  ) => {
    readonly image: string
    readonly command: ReadonlyArray<string>
    readonly files?: Readonly<Record<string, string>>
  }
  readonly failureOf: (
    remains: Jobs.Ending.Remains,
  ) => { readonly reason: string; readonly message: string } | undefined
}

export const folder = "/etc/job"

const container = "job"

export const refOf = ({ namespace }: Home, { id }: Owner.Owner): Required<Ref> => ({
  namespace,
  name: `job-${id.slice(0, 16)}`,
})

export const jobOf = (
  home: Home,
  owner: Owner.Owner,
  {
    image,
    command,
    credentials,
  }: { readonly image: string; readonly command: ReadonlyArray<string>; readonly credentials: Jobs.Credentials },
): Kind.DraftOf<typeof Jobs.BatchJob> => {
  const ref = refOf(home, owner)
  const labels = { ...Owner.labelsOf(owner), ...components.job }
  const pass = Jobs.byKeys(
    ref.name,
    credentials.scheme,
    credentials.scheme === "s3" && credentials.sessionToken !== undefined,
  )
  const password = { name: "PASSWORD", valueFrom: { secretKeyRef: { name: ref.name, key: "password" } } }
  const spec = {
    ...placementOf(home),
    restartPolicy: "Never",
    containers: [
      {
        name: container,
        image,
        command,
        // The node's role is never a way in.
        env: [{ name: "AWS_EC2_METADATA_DISABLED", value: "true" }, password, ...pass.env],
        resources: { requests: { cpu: "500m", memory: "2Gi" }, limits: { memory: "2Gi" } },
        securityContext: { allowPrivilegeEscalation: false },
        terminationMessagePolicy: "FallbackToLogsOnError",
        volumeMounts: [{ name: "job", mountPath: folder, readOnly: true }, ...pass.mounts],
      },
    ],
    volumes: [{ name: "job", secret: { secretName: ref.name } }, ...pass.volumes],
  }
  const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" }
  return {
    metadata: { ...ref, labels },
    spec: { backoffLimit: 0, template: { metadata: { labels, annotations }, spec } },
  }
}

const podsOf = (namespace: string | undefined, owner: Owner.Owner) => ({ namespace, labels: Owner.labelsOf(owner) })

const startMillis = 30 * 60_000

/** Waits until the pod has ended, and gives what is left of it. */
export const awaitEnd = (
  { owner, target: { plane } }: { readonly owner: Owner.Owner; readonly target: Target.Target },
  job: Jobs.BatchJob,
): Jobs.Attempt<Jobs.Ending.Remains> =>
  Effect.gen(function* () {
    const query = podsOf(job.metadata.namespace, owner)
    const [known] = yield* plane.list(Jobs.Pod, query)
    const pod = known ?? (Jobs.Pods.isOver(job) ? (yield* plane.live.list(Jobs.Pod, query))[0] : undefined)
    if (!pod && Jobs.Pods.isOver(job)) return {}
    if (pod && Pods.hasEnded(pod)) {
      const log = plane.api.logs(pod.metadata, { container, tailLines: 500 })
      return Jobs.Pods.remainsOf(pod, yield* Effect.catchIf(log, isNotFound, () => Effect.succeed(undefined)))
    }
    if (pod && Jobs.Pods.hasStarted(pod))
      return yield* new Waiting({ reason: "Running", message: "Its pod is running" })
    const left = Date.parse(job.metadata.creationTimestamp) + startMillis - (yield* Clock.currentTimeMillis)
    const why = (pod && Jobs.Pods.hindranceOf(pod)) ?? "it has not started"
    return yield* Effect.fail(
      left > 0
        ? new Waiting({ reason: "Starting", message: `Waiting for its pod: ${why}`, recheck: left })
        : new Jobs.Failure({ reason: "NotStarted", message: `Its pod did not start in 30 minutes: ${why}` }),
    )
  })

/** Succeeds when nothing of the job can write any more. */
export const removeJob = (home: Home, owner: Owner.Owner): Target.Task =>
  Effect.gen(function* () {
    const [{ plane }, ref] = [home.target, refOf(home, owner)]
    const job = yield* plane.live.get(Jobs.BatchJob, ref)
    if (job) yield* plane.delete(Jobs.BatchJob, job)
    const pods = yield* plane.live.list(Jobs.Pod, podsOf(ref.namespace, owner))
    for (const pod of pods) yield* plane.delete(Jobs.Pod, pod)
    if (!pods.every(Pods.hasEnded))
      return yield* new Waiting({ reason: "Stopping", message: "Waiting for its pod to end", recheck: "2 seconds" })
    const secret = yield* plane.live.get(OwnSecret, ref)
    if (secret) yield* plane.delete(OwnSecret, secret)
  })
