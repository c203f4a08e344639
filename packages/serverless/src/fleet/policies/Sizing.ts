import type { PodView, Size } from "../View.js"
import { type Fleet, isActive, isRested } from "./Policy.js"

export interface Bounds {
  readonly least: Size
  readonly most: Size
}

const mebibyte = 2 ** 20

/** A pod cannot use more than its limit, so how much more it wants is not known, and it grows by half. */
const grown = (limit: number, used: number | undefined) =>
  used !== undefined && used > 0.8 * limit ? 1.5 * limit : limit

/** A replacement is as large as what it replaces. Of another revision it needs only room for what that uses, so that a template can shrink. */
const inherited = (pod: PodView, elder: PodView | undefined): Size =>
  elder?.revision === pod.revision
    ? elder
    : {
        cores: Math.min(1.25 * (elder?.usage?.cores ?? 0), elder?.cores ?? 0),
        bytes: Math.min(1.25 * (elder?.usage?.bytes ?? 0), elder?.bytes ?? 0),
      }

/** Memory is never taken back, since TiDB may not be able to give it. */
const recommend = ({ now, families }: Fleet, pod: PodView, { least, most }: Bounds): Size => {
  const { usage, keyspace = "", replaces } = pod
  const isOversized = usage && isRested(pod, now) && usage.peakCores < 0.3 * pod.cores
  const floor = inherited(
    pod,
    families.get(keyspace)?.find(({ name }) => name === replaces),
  )
  const cores = Math.max(isOversized ? 2 * usage.peakCores : grown(pod.cores, usage?.cores), floor.cores)
  const bytes = Math.max(grown(pod.bytes, usage?.bytes), floor.bytes)
  return {
    cores: cores === pod.cores ? cores : Math.min(Math.max(Math.ceil(cores * 10) / 10, least.cores), most.cores),
    bytes:
      bytes === pod.bytes ? bytes : Math.max(Math.min(Math.ceil(bytes / mebibyte) * mebibyte, most.bytes), pod.bytes),
  }
}

/** The pods whose size is not the recommended one. */
export const sizing = (fleet: Fleet, bounds: Bounds): ReadonlyArray<{ readonly pod: PodView; readonly size: Size }> =>
  fleet.pods
    .filter((pod) => isActive(pod) && !pod.departure)
    .map((pod) => ({ pod, size: recommend(fleet, pod, bounds) }))
    .filter(({ pod, size }) => size.cores !== pod.cores || size.bytes !== pod.bytes)
