import { createRequire } from "node:module"
import { loadSync, type PackageDefinition } from "@grpc/proto-loader"
import { Record as Records, String as Strings } from "effect"
import { protoPath as healthProto } from "grpc-health-check"
import descriptor, { type IDescriptorProto, type IFileDescriptorProto } from "protobufjs/ext/descriptor/index.js"

/** Each service's file, by its full name. */
const files = {
  "pingcap.serverless.v1alpha1.Management": "pingcap/serverless/v1alpha1/management",
  "pingcap.serverless.v1alpha1.Operations": "pingcap/serverless/v1alpha1/operations",
  "pingcap.serverless.v1alpha1.Routes": "pingcap/serverless/v1alpha1/routes",
  "externalworkloadpb.ExternalWorkloadController": "externalworkloadpb/workload",
} as const

export type Service = keyof typeof files

const filesOf = (services: ReadonlyArray<Service>) =>
  services.map((name) => createRequire(import.meta.url).resolve(`@infra/serverless/proto/${files[name]}.proto`))

/** What was not sent is left out, so that a request's spec can be stored as it is. */
export const load = (services: ReadonlyArray<Service>): PackageDefinition =>
  loadSync(filesOf(services), { enums: String, longs: String })

/** Does what protoc does and the loader does not: gives fields their names in JSON, and a map's entries the suffix that Go insists on. */
const complete = ({ nestedType = [], field = [] }: IDescriptorProto): void => {
  for (const one of field) one.jsonName = Strings.snakeToCamel(one.name ?? "")
  for (const nested of nestedType) {
    complete(nested)
    if (!nested.options?.mapEntry || nested.name?.endsWith("Entry")) continue
    for (const one of field) if (one.typeName === nested.name) one.typeName += "Entry"
    nested.name += "Entry"
  }
}

const mended = (bytes: Buffer): Buffer => {
  const file = descriptor.FileDescriptorProto.decode(bytes)
  for (const message of (file as IFileDescriptorProto).messageType ?? []) complete(message)
  return Buffer.from(descriptor.FileDescriptorProto.encode(file).finish())
}

/** The same and the health service, as reflection is to describe them. */
export const describe = (services: ReadonlyArray<Service>): PackageDefinition => {
  const all = loadSync([...filesOf(services), healthProto], { keepCase: true })
  // Every type lists every file, and a service lists none.
  const types = Records.filter(all, (one) => Array.isArray(one.fileDescriptorProtos))
  const described = Object.values(types)
    .slice(0, 1)
    .flatMap((type) => type.fileDescriptorProtos as Array<Buffer>)
    .map(mended)
  return Records.map(types, (type) => ({ ...type, fileDescriptorProtos: described }) as typeof type)
}
