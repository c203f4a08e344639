interface Arn {
  readonly service: string
  readonly region: string
  readonly account: string
  readonly resource: string
}

/** Undefined for what is not an ARN. */
export const parse = (text: string): Arn | undefined => {
  const [prefix, , service = "", region = "", account = "", ...resource] = text.split(":")
  return prefix === "arn" && resource.length > 0
    ? { service, region, account, resource: resource.join(":") }
    : undefined
}

/** The name of a role or user, without its path. */
export const nameOf = ({ resource }: Arn): string => resource.replace(/.*\//, "")
