import type { ProviderType } from "../ProviderType.js"
import { amount } from "../Quantity.js"
import { normalize } from "../Version.js"
import { distinct, type Fault, type Proposed, unchanged, unless } from "./Fault.js"

const names = (items: ReadonlyArray<{ readonly name: string }>) => items.map(({ name }) => name)

export const check = ({ spec }: Proposed<ProviderType>, before?: Proposed<ProviderType>): ReadonlyArray<Fault> => [
  ...distinct("spec.regions", names(spec.regions)),
  ...spec.regions.flatMap(({ zones }, i) => distinct(`spec.regions[${i}].zones`, zones)),
  ...distinct("spec.machineTypes", names(spec.machineTypes)),
  ...spec.machineTypes.flatMap((machine, i) =>
    (["cpu", "memory"] as const).flatMap((key) =>
      unless(amount(machine[key]) > 0, `spec.machineTypes[${i}].${key}`, machine[key], "must be more than zero"),
    ),
  ),
  ...distinct("spec.storageClasses", spec.storageClasses),
  ...distinct("spec.versions", spec.versions.map(normalize)),
  ...unchanged("spec.cloud", spec.cloud, before?.spec.cloud),
  ...unchanged("spec.dataPlane", spec.dataPlane, before?.spec.dataPlane),
]
