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

/** Memory is never taken back, since TiDB may not be able to give it. A replacement is as large as what it replaces. */
export const recommend = ({ now, families }: Fleet, pod: PodView, { least, most }: Bounds): Size => {
  const { usage, keyspace = "", replaces } = pod
  const isOversized = usage && isRested(pod, now) && usage.peakCores < 0.3 * pod.cores
  const elder = families.get(keyspace)?.find(({ name }) => name === replaces)
  const cores = Math.max(isOversized ? 2 * usage.peakCores : grown(pod.cores, usage?.cores), elder?.cores ?? 0)
  const bytes = Math.max(grown(pod.bytes, usage?.bytes), elder?.bytes ?? 0)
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
