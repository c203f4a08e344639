import { Agent, type ClientRequestArgs } from "node:http"
import * as net from "node:net"
import type { Duplex } from "node:stream"
import * as tls from "node:tls"
import type { Certificate, Certificates } from "../net/Certificates.js"
import * as ProxyHeader from "../net/ProxyHeader.js"
import { ignore, keepAliveMillis } from "../net/Sockets.js"

interface Options {
  readonly certificates: Certificates
  /** This replica's own address, from which it dials. */
  readonly host: string
  /** Whether that address is among those that must send a PROXY header. */
  readonly sendsHeader: boolean
  readonly connectMillis: number
}

const nameOf = ({ fingerprint }: Certificate) => `${fingerprint.replaceAll(":", "").slice(0, 32)}.replica.invalid`

/** Shows a replica the certificate that it asks for, as it may not have loaded the renewed one yet. */
export const certificateByName =
  (certificates: Certificates): NonNullable<tls.TLSSocketOptions["SNICallback"]> =>
  (name, done) =>
    done(null, certificates().find((certificate) => nameOf(certificate) === name)?.context)

/** Connections to other replicas. A request gets one only after the other side has shown one of our certificates. */
export class ReplicaAgent extends Agent {
  private readonly given: Options

  constructor(options: Options) {
    // An idle one is soon closed, and always by this side, so that a request seldom meets a dead one.
    super({ keepAlive: true, keepAliveMsecs: keepAliveMillis, timeout: 5_000, maxFreeSockets: 32 })
    this.given = options
  }

  override createConnection(to: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): undefined {
    const { certificates, host: localAddress, sendsHeader, connectMillis } = this.given
    const socket = net.connect({ host: String(to.host), port: Number(to.port), localAddress, noDelay: true })
    const timer = setTimeout(() => socket.destroy(), connectMillis).unref()
    const fail = () => {
      clearTimeout(timer)
      done?.(new Error("no replica answered"), socket)
    }
    socket.on("error", ignore).once("close", fail)
    socket.once("connect", () => {
      socket.setKeepAlive(true, keepAliveMillis)
      if (sendsHeader) socket.write(ProxyHeader.local)
      const [current, oldest = current] = certificates()
      // The certificate names no pod, and its authority may be anyone's. So it is compared, which is stricter.
      const secured = tls.connect({ socket, servername: nameOf(oldest), rejectUnauthorized: false })
      secured.on("error", ignore).once("secureConnect", () => {
        const shown = secured.getPeerCertificate().fingerprint256
        if (!certificates().some(({ fingerprint }) => fingerprint === shown)) return void secured.destroy()
        clearTimeout(timer)
        socket.off("close", fail)
        done?.(null, secured)
      })
    })
  }
}
