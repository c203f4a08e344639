const prefixes = "KMGTPE"

const scaleOf = (suffix: string): number => {
  if (suffix === "") return 1
  if (suffix === "m") return 1e-3
  return (suffix.endsWith("i") ? 1024 : 1000) ** (prefixes.indexOf(suffix.charAt(0).toUpperCase()) + 1)
}

/** The number that a Kubernetes quantity such as `500m` or `16Gi` stands for; NaN if it is none. */
export const parse = (quantity: string | number): number => {
  const [, digits, suffix = ""] = /^(\d+(?:\.\d*)?(?:e\d+)?)(m|[kMGTPE]|[KMGTPE]i)?$/.exec(String(quantity)) ?? []
  return Number(digits) * scaleOf(suffix)
}
