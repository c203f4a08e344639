/** As much of the Common Expression Language as the published condition uses. Anything else is an error. */

/** What a permission is checked on. */
export interface Resource {
  /** Such as `storage.googleapis.com/Bucket`. */
  readonly type: string
  readonly name: string
}

type Condition = (resource: Resource) => boolean

/** The text between the first `before` and the next `after`, or nothing. */
const extract = (name: string, before: string, after: string) => {
  const start = name.indexOf(before)
  const end = name.indexOf(after, start + before.length)
  return start < 0 || end < 0 ? "" : name.slice(start + before.length, end)
}

const tests: ReadonlyArray<readonly [RegExp, (...texts: ReadonlyArray<string>) => Condition]> = [
  [/^resource\.type != "([^"]*)"/, (other) => (resource) => resource.type !== other],
  [/^resource\.name\.startsWith\("([^"]*)"\)/, (start) => (resource) => resource.name.startsWith(start)],
  [
    /^resource\.name\.extract\("([^"{]+)\{\w+\}([^"]+)"\) == "([^"]*)"/,
    (before, after, wanted) => (resource) => extract(resource.name, before, after) === wanted,
  ],
]

export const parse = (expression: string): Condition => {
  let rest = expression.trim()
  const take = (token: string) => {
    const isNext = rest.startsWith(token)
    if (isNext) rest = rest.slice(token.length).trim()
    return isNext
  }
  const stuck = () => new Error(`The sandbox cannot evaluate the condition from: ${rest || "its end"}`)
  const joined = (operator: string, part: () => Condition) => {
    const parts = [part()]
    while (take(operator)) parts.push(part())
    return parts
  }
  const single = (): Condition => {
    if (take("(")) {
      const inner = either()
      if (!take(")")) throw stuck()
      return inner
    }
    for (const [pattern, make] of tests) {
      const [whole, ...texts] = pattern.exec(rest) ?? []
      if (whole && take(whole)) return make(...texts)
    }
    throw stuck()
  }
  const both = (): Condition => {
    const parts = joined("&&", single)
    return (resource) => parts.every((part) => part(resource))
  }
  const either = (): Condition => {
    const parts = joined("||", both)
    return (resource) => parts.some((part) => part(resource))
  }
  const condition = either()
  if (rest) throw stuck()
  return condition
}
