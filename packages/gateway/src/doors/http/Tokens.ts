import { createHmac, randomBytes, timingSafeEqual } from "node:crypto"
import type { Certificates } from "../net/Certificates.js"

/** Where the replica that holds a session listens. */
export interface Owner {
  /** An IP address. */
  readonly host: string
  readonly port: number
}

const sealOf = (secret: Buffer, text: string) => createHmac("sha256", secret).update(text).digest("base64url")

/**
 * 256 random bits, then the owner and a seal for each certificate. Replicas load a renewed one at different times, and
 * one that is behind knows only the older seal.
 */
export const issue = (certificates: Certificates, owner: Owner | undefined): string => {
  const random = randomBytes(32).toString("base64url")
  if (!owner) return random
  const text = `${random}.${Buffer.from(owner.host).toString("base64url")}.${owner.port}`
  return [text, ...certificates().map(({ secret }) => sealOf(secret, text))].join(".")
}

const form = /^([\w-]{43}\.([\w-]{1,128})\.(\d{1,5}))((?:\.[\w-]{43}){1,2})$/

/** Nothing unless a replica issued the token, so that no client chooses what the gateway dials. */
export const ownerOf = (certificates: Certificates, token: string): Owner | undefined => {
  const [, text, host = "", port, seals = ""] = form.exec(token) ?? []
  if (text === undefined) return undefined
  const given = seals.split(".").slice(1)
  const isSealed = certificates().some(({ secret }) => {
    const expected = Buffer.from(sealOf(secret, text))
    return given.some((seal) => timingSafeEqual(Buffer.from(seal), expected))
  })
  return isSealed ? { host: Buffer.from(host, "base64url").toString(), port: Number(port) } : undefined
}
