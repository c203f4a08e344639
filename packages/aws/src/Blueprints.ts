import { type CloudAccount, Json } from "@infra/core"
import * as Bucket from "./resources/Bucket.js"
import * as DhcpOptions from "./resources/DhcpOptions.js"
import * as InternetGateway from "./resources/InternetGateway.js"
import * as Role from "./resources/Role.js"
import * as Vpc from "./resources/Vpc.js"
import type { Session } from "./Session.js"

const backupRole = (session: Session): Role.RoleSpec => ({
  purpose: "backup-role",
  // The external id differs by tenant, so that naming another tenant's role gets nobody into it.
  trust: ({ owner }) => [
    {
      Effect: "Allow",
      Principal: { AWS: `arn:${session.partition}:iam::${session.accountId}:root` },
      Action: "sts:AssumeRole",
      Condition: { StringEquals: { "sts:ExternalId": Json.digest([owner.installation, owner.namespace]) } },
    },
  ],
  grants: (idOf) => {
    const bucket = `arn:${session.partition}:s3:::${idOf(Bucket.purpose)}`
    return [
      { Effect: "Allow", Action: ["s3:ListBucket", "s3:GetBucketLocation"], Resource: bucket },
      {
        Effect: "Allow",
        Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"],
        Resource: `${bucket}/*`,
      },
    ]
  },
})

export const blueprintsOf = (session: Session): CloudAccount => ({
  network: ({ region, cidr }) => ({
    resources: [
      DhcpOptions.make(session, region),
      Vpc.make(session, region, cidr),
      InternetGateway.make(session, region),
    ],
    result: (idOf) => ({ id: idOf(Vpc.purpose) }),
  }),
  backupStore: ({ region }) => {
    const role = backupRole(session)
    return {
      resources: [Bucket.make(session, region), Role.make(session, role)],
      result: (idOf) => ({ bucket: idOf(Bucket.purpose), identity: Role.arnOf(session, idOf(role.purpose)) }),
    }
  },
})
