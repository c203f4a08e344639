import { JSONSchema, type Schema } from "effect"
import type { JsonObject } from "../kube/Json.js"
import { ConfigDocument } from "../ports/ConfigDocument.js"
import { Infrastructure, ObservabilityTarget } from "../ports/Observability.js"
import * as Documents from "./clusterConfig/Documents.js"
import { Absence, collectionPath } from "./observability/Service.js"

// The HTTP APIs that our layers call, described from the schemas that those layers use.

type Content = <A, I>(schema: Schema.Schema<A, I>) => JsonObject

const documentOf = (
  title: string,
  options: { readonly unknownKeys: "strict" | "allow"; readonly security: ReadonlyArray<JsonObject> },
  pathsOf: (content: Content) => JsonObject,
): JsonObject => {
  const definitions = {}
  const paths = pathsOf(({ ast }) => ({
    "application/json": {
      schema: JSONSchema.fromAST(ast, {
        definitions,
        definitionPath: "#/components/schemas/",
        target: "openApi3.1",
        additionalPropertiesStrategy: options.unknownKeys,
      }),
    },
  }))
  return {
    openapi: "3.1.0",
    info: { title, version: "1", description: "An API that infra-provider defines and calls, for you to serve." },
    security: options.security,
    paths,
    components: { schemas: definitions, securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
  }
}

const text = { type: "string" }

const clusterConfigPaths = (content: Content) => ({
  [Documents.servicePath]: {
    get: {
      operationId: "getClusterConfig",
      summary: "The config of every cluster.",
      parameters: [{ name: "If-None-Match", in: "header", description: "The last good answer's ETag.", schema: text }],
      responses: {
        200: {
          description: `The whole document, in at most ${Documents.maxBytes} bytes.`,
          headers: { ETag: { schema: text } },
          content: content(ConfigDocument),
        },
        304: { description: "It has not changed." },
        default: { description: "An outage. The caller keeps the last good answer." },
      },
    },
  },
})

const observabilityPaths = (content: Content) => {
  const found = { description: "Its state.", content: content(Infrastructure) }
  const absent = { description: "There is nothing. A 404 without this body is an outage.", content: content(Absence) }
  const failures = {
    401: { description: "The token is not accepted. The caller fetches another, and tries once more." },
    default: { description: "An outage. The caller tries again later." },
  }
  return {
    [`${collectionPath}/{id}`]: {
      parameters: [{ name: "id", in: "path", required: true, description: "The target's id.", schema: text }],
      get: {
        operationId: "getInfrastructure",
        summary: "What exists for a target, as of the last accepted write.",
        responses: { 200: found, 404: absent, ...failures },
      },
      put: {
        operationId: "createInfrastructure",
        summary: "Starts building for a target, unless that has been done.",
        requestBody: { required: true, content: content(ObservabilityTarget) },
        responses: {
          200: found,
          409: { description: "The id was deleted within the last five minutes." },
          ...failures,
        },
      },
      delete: {
        operationId: "deleteInfrastructure",
        summary: "Starts removing all that was built for a target.",
        description: "Refuse to create this id for five minutes, even if it is unknown: a PUT may be on its way.",
        responses: { 204: { description: "It is going, or gone." }, 404: absent, ...failures },
      },
    },
  }
}

/** Each OpenAPI document, by its name. */
export const openApiDocuments = (): Readonly<Record<string, JsonObject>> => ({
  "cluster-config": documentOf(
    "Cluster config service",
    { unknownKeys: "strict", security: [{}, { bearer: [] }] },
    clusterConfigPaths,
  ),
  observability: documentOf(
    "Observability service",
    { unknownKeys: "allow", security: [{ bearer: [] }] },
    observabilityPaths,
  ),
})
