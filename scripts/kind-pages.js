// The generated half of each kind's page: an example, and its fields as the CRD describes them.
import { readdirSync, readFileSync } from "node:fs"
import { parseAllDocuments } from "yaml"

const marker = "<!-- The rest is written by `npm run generate`. -->\n"

const typeOf = (schema) => {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(", ")
  if (schema["x-kubernetes-int-or-string"]) return "quantity"
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`
  return schema.format === "date-time" ? "time" : schema.type
}

const presenceOf = (schema, required) => {
  if (schema.default === undefined || schema.type === "object") return required ? "required" : ""
  return `\`${JSON.stringify(schema.default)}\``
}

const rowsOf = (schema, path) => {
  if (schema.items) return rowsOf(schema.items, `${path}[]`)
  if (schema.additionalProperties) return rowsOf(schema.additionalProperties, `${path}.*`)
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const place = `${path}.${name}`
    if (!field.description) throw new Error(`${place} has no description`)
    const meaning = field.description.replace(/[<*|]/g, "\\$&")
    const row = `| \`${place}\` | ${typeOf(field)} | ${presenceOf(field, schema.required?.includes(name))} | ${meaning} |`
    // Conditions have the same fields in every kind.
    return name === "conditions" ? [row] : [row, ...rowsOf(field, place)]
  })
}

const exampleOf = (kind) => {
  const files = [
    "quickstart.yaml",
    ...readdirSync("examples")
      .filter((name) => name.endsWith(".yaml"))
      .sort(),
  ]
  const documents = files.flatMap((name) => parseAllDocuments(readFileSync(`examples/${name}`, "utf8")))
  const text = documents.find((document) => document.get("kind") === kind).toString({ flowCollectionPadding: false })
  return text.slice(text.indexOf("apiVersion"))
}

/** Pairs of a path and its text. */
export const kindPages = (crds) =>
  crds.map(({ spec: { names, versions } }) => {
    const path = `docs/kinds/${names.singular}.md`
    const [written] = readFileSync(path, "utf8").split(marker)
    const { spec, status } = versions[0].schema.openAPIV3Schema.properties
    const lines = [
      ...["", "## Example", "", "```yaml", `${exampleOf(names.kind)}\`\`\``],
      ...["", "## Fields", "", "| Field | Type | Default | Meaning |", "|---|---|---|---|"],
      ...rowsOf(spec, "spec"),
      ...rowsOf(status, "status"),
    ]
    return [path, `${written}${marker}${lines.join("\n")}\n`]
  })
