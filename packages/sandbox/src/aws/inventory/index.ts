import { Array as Arrays, Effect } from "effect"
import type { CloudResource } from "../../control/Protocol.js"
import type { SandboxError } from "../../SandboxError.js"
import type * as Sdk from "../Sdk.js"
import * as Global from "./Global.js"
import type { Reader } from "./Reader.js"
import * as Regional from "./Regional.js"

/** A service in an account and region that some call has written to. Asking any other would make moto load it. */
export interface Place extends Sdk.Target {
  readonly account: string
  readonly service: string
}

/** By the name with which a service's calls are signed. */
const readers: Readonly<Record<string, Reader>> = { ...Regional, ...Global }

const regionOf = ({ service, region }: Place) => (service in Global ? "global" : region)

const read = (place: Place) =>
  Effect.map(readers[place.service]?.(place) ?? Effect.succeed([]), (found) =>
    found.map(({ type, id = "", tags = [], region = regionOf(place) }) => ({
      cloud: "aws",
      account: place.account,
      region,
      type,
      id,
      tags: Object.fromEntries(tags.map(({ Key = "", Value = "" }) => [Key, Value])),
    })),
  )

/** All that exists in these places, less what every account starts with. */
export const list = (places: ReadonlyArray<Place>): Effect.Effect<ReadonlyArray<CloudResource>, SandboxError> => {
  const isSame = (a: Place, b: Place) =>
    a.account === b.account && a.service === b.service && regionOf(a) === regionOf(b)
  return Effect.map(Effect.forEach(Arrays.dedupeWith(places, isSame), read), Arrays.flatten)
}
