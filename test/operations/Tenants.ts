// A tenant's three clients, and grpcurl.

import { writeFileSync } from "node:fs"
import { request } from "node:https"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { gunzipSync } from "node:zlib"
import { S3 } from "@aws-sdk/client-s3"
import { connect } from "@tidbcloud/serverless"
import { Effect } from "effect"
import { expect } from "vitest"
import { prefixForChecks } from "../../packages/sandbox/src/programs/Conda.js"
import { clientOf } from "../support/Aws.js"
import { databaseOf } from "../support/Quickstart.js"
import { run, sandbox, start } from "../support/Sandbox.js"

export const ofGroup = (kind, name, spec) => ({
  apiVersion: "serverless.pingcap.com/v1alpha1",
  kind,
  metadata: { name },
  spec,
})

const fetchFrom = (host, ca) => (url, init) =>
  new Promise((resolve, reject) => {
    const headers = { ...init.headers, "Accept-Encoding": "identity" }
    request({ host, ca, method: init.method, path: new URL(url).pathname, headers }, async (response) =>
      resolve(new Response(await text(response), { status: response.statusCode, headers: response.headers })),
    )
      .on("error", reject)
      .end(init.body)
  })

export const tenantOf = (name) => {
  const database = databaseOf(name)
  const secret = async () => {
    const found = await database.connectionSecret()
    expect([found.host, found["http-host"]]).toEqual([expect.stringMatching(/^127\./), expect.stringMatching(/^127\./)])
    return found
  }
  return {
    ...database,
    cli: async (statement, sslMode = "VERIFY_IDENTITY") => {
      const { host, port, username, password, "ca.crt": ca } = await secret()
      const file = join(sandbox.dir, "run", "gateway-ca.crt")
      writeFileSync(file, ca)
      const tls = [`--ssl-mode=${sslMode}`, ...(sslMode === "DISABLED" ? [] : [`--ssl-ca=${file}`])]
      const args = [
        "--no-defaults",
        "--default-character-set=utf8mb4",
        "-h",
        host,
        "-P",
        port,
        "-u",
        username,
        ...tls,
        "-Ne",
        statement,
      ]
      return (await run("mysql", args, { env: { MYSQL_PWD: password } })).trim()
    },
    /** The client would dial `http-<host>`, which only DNS could give it. */
    http: async () => {
      const { username, password, "http-host": address, "ca.crt": ca } = await secret()
      return connect({ host: "db.test", username, password, fetch: fetchFrom(address, ca) })
    },
  }
}

/** Gives the answer, or else the status code and its message. */
export const grpcurl = async (token, method, body?) => {
  const prefix = await Effect.runPromise(prefixForChecks("grpcurl", ["grpcurl=1.9.3"], process.env))
  const { INFRA_MANAGER_CA: ca, INFRA_MANAGER_ADDRESS: address } = sandbox.env
  const options = [
    ...(token ? ["-H", `authorization: Bearer ${token}`] : []),
    ...(body ? ["-d", JSON.stringify(body)] : []),
  ]
  const name = /^[A-Z]/.test(method) ? `pingcap.serverless.v1alpha1.${method}` : method
  const { code, stdout, stderr } = await start(join(prefix, "bin/grpcurl"), ["-cacert", ca, ...options, address, name])
    .ended
  if (code !== 0) return /Code: (\w+)\s+Message: (.*)/.exec(stderr)?.slice(1).join(": ") ?? stderr
  return body ? JSON.parse(stdout) : stdout.trim().split("\n")
}

/** What the bucket has in the audit folders of one tenant. */
export const auditRecords = async (Bucket, folder) => {
  const s3 = clientOf(S3)
  const { Contents = [] } = await s3.listObjectsV2({ Bucket })
  const files = await Promise.all(
    Contents.filter(({ Key }) => Key.includes(folder)).map(({ Key }) =>
      s3.getObject({ Bucket, Key }).then(({ Body }) => Body.transformToByteArray()),
    ),
  )
  return files.flatMap((bytes) => gunzipSync(bytes).toString().trim().split("\n")).map((line) => JSON.parse(line))
}
