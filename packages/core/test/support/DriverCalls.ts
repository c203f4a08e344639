import { readdirSync, readFileSync } from "node:fs"
import { sep } from "node:path"
import ts from "typescript"

/** A place where a driver calls its cloud: `service.read(label, send)` or `service.change(label, send)`. */
interface Site {
  readonly file: string
  /** The label's source, quotes included. */
  readonly label: string
  /** The methods that `send` calls on the client. */
  readonly methods: ReadonlyArray<string>
}

const callsIn = (node: ts.Node): Array<ts.CallExpression> => {
  const found = ts.isCallExpression(node) ? [node] : []
  ts.forEachChild(node, (child) => void found.push(...callsIn(child)))
  return found
}

const memberOf = ({ expression }: ts.CallExpression) =>
  ts.isPropertyAccessExpression(expression) ? { of: expression.expression.getText(), name: expression.name.text } : {}

/** The text of each file in a directory, by its path from there. */
export const sourcesIn = (directory: URL): Readonly<Record<string, string>> =>
  Object.fromEntries(
    readdirSync(directory, { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(".ts"))
      .map((file) => [file.replaceAll(sep, "/"), readFileSync(new URL(file, directory), "utf8")]),
  )

/** A session hands out no client but through these two methods. `calls` is what they are built on. */
export const sitesIn = (sources: Readonly<Record<string, string>>): ReadonlyArray<Site> =>
  Object.entries(sources).flatMap(([file, text]) =>
    callsIn(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true)).flatMap((call) => {
      const [{ of, name }, [label, send, ...more]] = [memberOf(call), call.arguments]
      if ((name !== "read" && name !== "change") || of === "calls" || !send || more.length > 0) return []
      const client = ts.isArrowFunction(send) ? send.parameters[0]?.name.getText() : undefined
      const methods = callsIn(send)
        .map(memberOf)
        .flatMap((member) => (client && member.of === client ? [member.name] : []))
      return [{ file, label: label.getText(), methods }]
    }),
  )
