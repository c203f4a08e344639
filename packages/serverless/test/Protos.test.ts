import { Crd } from "@infra/core"
import { Branch, Export, ServerlessCluster, ServerlessImport } from "@infra/serverless"
import { expect, test } from "vitest"
import { methods } from "../src/grpc/Management.js"
import { methods as operations } from "../src/grpc/Operations.js"
import { load } from "../src/grpc/Protos.js"
import { methods as workload } from "../src/worker/Protocol.js"

const space = "pingcap.serverless.v1alpha1"
const services = {
  [`${space}.Management`]: methods,
  [`${space}.Operations`]: operations,
  "externalworkloadpb.ExternalWorkloadController": workload,
}
const definitions = load(Object.keys(services))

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

test.each(Object.keys(services))("every call of %s is served", (name) => {
  expect(Object.keys(services[name]).sort()).toEqual(Object.keys(definitions[name]).sort())
})
