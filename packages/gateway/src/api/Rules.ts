import { Cidr, Quantity, Rules } from "@infra/core/internal"
import type { Gateway } from "./Gateway.js"

const { amount } = Quantity

export const check = ({ spec }: Rules.Proposed<Gateway>): ReadonlyArray<Rules.Fault> => [
  ...(spec.allowedCidrs ?? []).flatMap((text, i) =>
    Rules.unless(
      Cidr.parse(text) !== undefined,
      `spec.allowedCidrs[${i}]`,
      text,
      "must be an IPv4 range such as 10.0.0.0/8",
    ),
  ),
  ...Rules.unless(amount(spec.cpu) >= 0.05, "spec.cpu", spec.cpu, "must be at least 50m"),
  ...Rules.unless(amount(spec.memory) >= amount("256Mi"), "spec.memory", spec.memory, "must be at least 256Mi"),
]

export const checkRival = ({ spec }: Rules.Proposed<Gateway>, rival: Gateway | undefined): ReadonlyArray<Rules.Fault> =>
  Rules.unless(!rival, "spec.pool", spec.pool, `has the Gateway ${rival?.metadata.name} already`)
