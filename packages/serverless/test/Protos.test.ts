import { Crd } from "@infra/core"
import { Branch, Export, ServerlessCluster, ServerlessImport } from "@infra/serverless"
import { expect, test } from "vitest"
import { methods } from "../src/grpc/Management.js"
import { load, space } from "../src/grpc/Protos.js"

const definitions = load(["Management"])

/** As dotted paths. `near` has the messages that are declared within the outermost. */
const fieldsOf = ({ field }, near) =>
  field.flatMap(({ name, type, typeName }) => {
    if (type !== "TYPE_MESSAGE") return name
    const inner = near.find((one) => one.name === typeName) ?? definitions[`${space}.${typeName}`].type
    return fieldsOf(inner, near).map((below) => `${name}.${below}`)
  })

const pathsOf = ({ properties, items }) =>
  items
    ? pathsOf(items)
    : Object.entries(properties ?? {}).flatMap(([name, field]) =>
        pathsOf(field).length > 0 ? pathsOf(field).map((below) => `${name}.${below}`) : name,
      )

test.each([
  ["ClusterSpec", ServerlessCluster],
  ["BranchSpec", Branch],
  ["ImportSpec", ServerlessImport],
  ["ExportSpec", Export],
])("%s has the fields of its kind's spec", (message, kind) => {
  const { spec } = Crd.manifest(kind).spec.versions[0].schema.openAPIV3Schema.properties
  const { type } = definitions[`${space}.${message}`]
  expect(fieldsOf(type, type.nestedType).sort()).toEqual(pathsOf(spec).sort())
})

test("every call of the service is served", () => {
  expect(Object.keys(methods).sort()).toEqual(Object.keys(definitions[`${space}.Management`]).sort())
})
