import type { Duration } from "effect"
import { Namespace } from "../kube/Builtin.js"
import type { MemoryServer } from "./MemoryServer.js"
import type { VirtualTime } from "./VirtualTime.js"

/** Plays another controller: runs `act` a while after any change, until it makes no more changes of its own. */
export const react = (
  server: MemoryServer,
  time: VirtualTime,
  delay: Duration.DurationInput,
  act: () => void,
): void => {
  let due = false
  server.listen(({ resource }) => {
    if (due || resource.kind === "Event") return
    due = true
    time.after(delay, () => {
      due = false
      act()
    })
  })
}

/** What kube-controller-manager does: deletes objects whose owners are all gone, and empties deleted namespaces. */
export const collectGarbage = (server: MemoryServer): void => {
  const all = server.all()
  const homes = new Map(all.map(({ object: { metadata } }) => [metadata.uid, metadata.namespace]))
  const leaving = server.list(Namespace).filter(({ metadata }) => metadata.deletionTimestamp)
  for (const { resource, object } of all) {
    const { ownerReferences = [], namespace } = object.metadata
    // An owner in another namespace counts as absent.
    const exists = ({ uid }: { readonly uid: string }) => homes.has(uid) && (homes.get(uid) ?? namespace) === namespace
    const orphaned = ownerReferences.length > 0 && !ownerReferences.some(exists)
    if (orphaned || leaving.some(({ metadata }) => metadata.name === namespace))
      server.delete(resource, object.metadata)
  }
  for (const namespace of leaving) {
    const { name, finalizers = [] } = namespace.metadata
    const empty = !server.all().some(({ object }) => object.metadata.namespace === name)
    if (empty && finalizers.length === 0) server.remove(Namespace, namespace)
  }
}
