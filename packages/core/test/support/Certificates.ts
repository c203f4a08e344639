import { Effect } from "effect"
import * as Certificates from "../../src/controllers/cluster/secrets/Certificates.js"

const period = { notBefore: new Date(0), notAfter: new Date("2049-01-01") }

export const newAuthority = (name) => {
  const issuer = Certificates.issuer(name, undefined)
  return Effect.map(Certificates.authority(period, issuer), (pair) => ({ ...pair, issuer }))
}

export const newServer = ({ issuer }, hosts) =>
  Certificates.leaf({ name: hosts[0], ...period, hosts, client: false }, issuer)
