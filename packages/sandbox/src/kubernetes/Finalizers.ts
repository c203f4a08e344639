import { type HasMetadata, type Kind, Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"

export const has = ({ metadata }: HasMetadata, name: string): boolean => metadata.finalizers?.includes(name) ?? false

/** Puts a finalizer on an object or takes it off, and gives the object as it then is. */
export const set = <Body, Input>(
  kind: Kind.Kind<Body, Input>,
  object: Kind.Stored<Body>,
  name: string,
  wanted: boolean,
): Effect.Effect<Kind.Stored<Body>, KubeError, Kube> =>
  Effect.flatMap(Kube, (kube) => {
    // The server takes no new finalizer on an object that is being deleted.
    if (has(object, name) === wanted || (wanted && object.metadata.deletionTimestamp)) return Effect.succeed(object)
    const others = (object.metadata.finalizers ?? []).filter((other) => other !== name)
    const patch = { metadata: { finalizers: wanted ? [...others, name] : others } }
    // Every kind has metadata, which the compiler can't work out for an unknown `Input`.
    return kube.patch(kind, object, patch as Parameters<typeof kube.patch<Body, Input>>[2])
  })
