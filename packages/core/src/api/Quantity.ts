import { Schema } from "effect"

const pattern = /^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$/

/** A Kubernetes quantity that is not negative, as people type it: `8`, `"8"`, `8000m`, `16Gi`. */
export const Quantity = Schema.Union(
  Schema.Int.pipe(Schema.nonNegative()),
  Schema.String.pipe(Schema.maxLength(32), Schema.pattern(pattern)),
)
export type Quantity = typeof Quantity.Type

const factorOf = (suffix: string): number => {
  if (suffix === "") return 1
  if (suffix === "m") return 1e-3
  if (/\d$/.test(suffix)) return 10 ** Number(suffix.slice(1))
  return (suffix.endsWith("i") ? 1024 : 1000) ** ("KMGTPE".indexOf(suffix.charAt(0).toUpperCase()) + 1)
}

/** The number of cores or bytes, to a thousandth as in Kubernetes. NaN for text that is no quantity. */
export const amount = (quantity: Quantity): number => {
  if (typeof quantity === "number") return quantity
  const [, digits, , suffix = ""] = pattern.exec(quantity) ?? []
  const exact = Number(digits) * factorOf(suffix)
  return Number.isInteger(exact) ? exact : Math.round(exact * 1000) / 1000
}

export const mebibyte = 2 ** 20
export const gibibyte = 2 ** 30

/** One spelling per amount, so that retyping a size changes nothing downstream. */
export const formatBytes = (bytes: number): string => {
  if (bytes % gibibyte === 0) return `${bytes / gibibyte}Gi`
  return bytes % mebibyte === 0 ? `${bytes / mebibyte}Mi` : `${Math.ceil(bytes)}`
}

export const formatCores = (cores: number): string =>
  Number.isInteger(cores) ? `${cores}` : `${Math.round(cores * 1000)}m`
