import { isIP } from "node:net"
import * as Flag from "../Flag.js"

const portIn = (text: string) => (/^\d{1,5}$/.test(text) && Number(text) <= 65_535 ? Number(text) : undefined)

const port = (help: string) => Flag.parsed({ value: "N", help }, "a port", portIn)

const unitMillis: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5 }

const millisIn = (text: string) =>
  /^(\d{1,6}(ms|s|m|h))+$/.test(text)
    ? [...text.matchAll(/(\d+)(\D+)/g)].reduce(
        (sum, [, count, unit = ""]) => sum + Number(count) * (unitMillis[unit] ?? 0),
        0,
      )
    : undefined

export const flags = {
  pool: Flag.text({ value: "NAME", help: "the TiDBPool whose tenants are served (required)" }),
  manager: Flag.parsed({ value: "HOST:PORT", help: "the manager's gRPC address (required)" }, "HOST:PORT", (text) =>
    portIn(/^(?:[\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(text)?.[1] ?? "") ? text : undefined,
  ),
  "credentials-dir": Flag.text({ value: "DIR", help: "holds token, manager-ca.crt and backend-ca.crt (required)" }),
  "cert-dir": Flag.text({ value: "DIR", help: "holds tls.crt and tls.key, which clients see (required)" }),
  "backend-server-name": Flag.text({ value: "NAME", help: "the name in each backend's certificate (required)" }),
  "bind-host": Flag.parsed(
    { value: "IP", help: "where to listen (default: all interfaces)" },
    "an IP address",
    (text) => (isIP(text) ? text : undefined),
  ),
  "mysql-port": port("serve MySQL's protocol here"),
  "http-port": port("serve SQL over HTTPS here"),
  "metrics-port": port("serve /metrics, /healthz and /readyz here (required)"),
  "proxy-protocol-from": Flag.text({
    value: "CIDR[,CIDR...]",
    help: "the load balancers, which must send a PROXY header; nobody else may",
  }),
  "no-backend-proxy-protocol": Flag.toggle({ help: "send backends no PROXY header" }),
  "report-audit": Flag.toggle({ help: "also send the connection audit log to the manager" }),
  "no-backend-tls": Flag.toggle({ help: "speak to backends in the clear from the MySQL door" }),
  "drain-timeout": Flag.parsed(
    { value: "DURATION", help: "how long connections may go on after SIGTERM (default 60s)" },
    "a duration such as 90s",
    millisIn,
  ),
}
