import { FastCheck as fc } from "effect"
import { expect, test } from "vitest"
import { Commands } from "../../src/doors/mysql/Commands.js"
import * as Packets from "../../src/doors/mysql/Packets.js"
import { canonical } from "../../src/doors/net/Peer.js"
import * as ProxyHeader from "../../src/doors/net/ProxyHeader.js"

const holds = <A>(arbitrary: fc.Arbitrary<A>, check: (value: A) => void, numRuns = 500) =>
  fc.assert(fc.property(arbitrary, check), { seed: 11, numRuns })

const bytes = (maxLength: number, min = 0) =>
  fc.uint8Array({ maxLength, min, size: "max" }).map((it) => Buffer.from(it))

/** Valid input with a few bytes changed and perhaps its end cut off, which gets further into a parser than noise. */
const damaged = (valid: fc.Arbitrary<Buffer>) =>
  fc
    .tuple(valid, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), fc.option(fc.nat(), { freq: 2 }))
    .map(([input, edits, cut]) => {
      const copy = Buffer.from(input)
      for (const [at, byte] of edits) copy[at % copy.length] = byte
      return cut === null ? copy : copy.subarray(0, cut % copy.length)
    })

const { Capability, offered } = Packets
const identity = { user: bytes(40, 1), database: bytes(20, 1), attributes: bytes(400) }
const responses = fc.record({
  ...identity,
  capabilities: fc.constantFrom(offered, offered & ~Capability.sizedAuth),
  maxPacket: fc.nat(),
  collation: fc.nat(255),
  proof: fc.constant(Buffer.alloc(20, "*")),
})
const changes = fc.record(identity).map((given) => Packets.changeUser(given, 46, offered))

test("a response and a change of user are read as they were written", () =>
  holds(
    responses,
    (given) => {
      expect(Packets.parseResponse(Packets.response(given), given.capabilities)).toEqual(given)
      const { user, database, attributes } = given
      expect(Packets.parseChangeUser(Packets.changeUser(given, 300, offered), offered)).toEqual({
        user,
        database,
        attributes,
        collation: 300,
        hasPassword: false,
      })
    },
    100,
  ))

test("no packet makes a parser throw, and the backend is told the very name that was checked", () => {
  const packets = fc.oneof(
    bytes(80),
    damaged(responses.map(Packets.response)),
    damaged(changes),
    damaged(fc.constant(Packets.greeting().fill(1, 28, 36))),
  )
  let accepted = 0
  holds(
    fc.tuple(packets, fc.nat()),
    ([packet, capabilities]) => {
      for (const parse of [Packets.parseFrame, Packets.parseGreeting, Packets.parsePreamble, Packets.parseError])
        parse(packet)
      const [response, change] = [
        Packets.parseResponse(packet, capabilities),
        Packets.parseChangeUser(packet, capabilities),
      ]
      const nameAt = (sent: Buffer, at: number) => sent.toString("latin1", at, sent.indexOf(0, at))
      if (response) expect(nameAt(Packets.response(response), 32)).toBe(response.user.toString("latin1"))
      if (change) expect(nameAt(Packets.changeUser(change, 46, offered), 1)).toBe(change.user.toString("latin1"))
      if (response || change) accepted++
    },
    3000,
  )
  expect(accepted).toBeGreaterThan(300)
})

const addresses = fc
  .oneof(
    fc.ipV4(),
    fc.uint8Array({ minLength: 16, maxLength: 16 }).map((it) =>
      Buffer.from(it)
        .toString("hex")
        .replace(/(.{4})(?!$)/g, "$1:"),
    ),
  )
  .map(canonical)
const peers = fc.record({
  address: addresses,
  port: fc.nat(65_535),
  localAddress: addresses,
  localPort: fc.nat(65_535),
})
const headers = fc.oneof(
  peers.map((peer) => ({ peer, header: ProxyHeader.encode(peer) })),
  peers.map((given) => {
    const peer = { ...given, localAddress: given.address }
    const line = `PROXY TCP${peer.address.includes(":") ? 6 : 4} ${peer.address} ${peer.address} ${peer.port} ${peer.localPort}\r\n`
    return { peer, header: Buffer.from(line) }
  }),
)

test("a PROXY header of either version is read once it is whole, and what follows is left", () =>
  holds(fc.tuple(headers, bytes(20), fc.nat()), ([{ peer, header }, rest, cut]) => {
    expect(ProxyHeader.parse(header.subarray(0, cut % header.length))).toBe("incomplete")
    expect(ProxyHeader.parse(Buffer.concat([header, rest]))).toEqual({ value: peer, size: header.length })
  }))

test("a damaged PROXY header is decided within a bound, and gives only what can be sent on", () =>
  holds(
    damaged(headers.map(({ header }) => header)),
    (input) => {
      const parsed = ProxyHeader.parse(Buffer.concat([input, Buffer.alloc(2064)]))
      expect(parsed).not.toBe("incomplete")
      if (typeof parsed === "object" && parsed.value !== "local")
        expect(ProxyHeader.parse(ProxyHeader.encode(parsed.value))).toMatchObject({ value: parsed.value })
    },
    2000,
  ))

test("a balancer's own connection has no client", () => {
  for (const header of [Buffer.from("PROXY UNKNOWN\r\n"), Buffer.from("0d0a0d0a000d0a515549540a20000000", "hex")])
    expect(ProxyHeader.parse(header)).toEqual({ value: "local", size: header.length })
})

const replacement = Buffer.from("replaced")
const same = (sent: Buffer) => ({ sent, expected: sent })
const decoy = Buffer.of(0x11, 0, 0, 0, 0x11)

const commands = fc.oneof(
  bytes(30).map((text) => same(Packets.frame(0, Buffer.concat([Buffer.of(3), text, decoy])))),
  changes.map((change) => ({ sent: Packets.frame(0, change), expected: Packets.frame(0, replacement) })),
  // Files that end before, at and after the frame at which the sequence wraps.
  fc.integer({ min: 251, max: 257 }).map((count) => {
    const frames = Array.from({ length: count }, (_, i) => Packets.frame(2 + i, decoy))
    return same(Buffer.concat([Packets.frame(0, Buffer.of(3)), ...frames, Packets.frame(2 + count, Buffer.alloc(0))]))
  }),
)

test("however a client's bytes are cut up, exactly its changes of user are replaced", () =>
  holds(
    fc.tuple(fc.array(commands, { maxLength: 6 }), fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 })),
    ([list, sizes]) => {
      const [input, scanner] = [Buffer.concat(list.map(({ sent }) => sent)), new Commands()]
      const output: Array<Buffer> = []
      const sink = {
        forward: (piece: Buffer) => void output.push(piece),
        changeUser: () => replacement,
        command: () => {},
      }
      for (let [at, i] = [0, 0]; at < input.length; i++) {
        const size = sizes[i % sizes.length] ?? 1
        scanner.push(input.subarray(at, at + size), sink)
        at += size
      }
      expect(Buffer.concat(output).toString("hex")).toBe(
        Buffer.concat(list.map(({ expected }) => expected)).toString("hex"),
      )
    },
    300,
  ))

test("an oversized change of user is refused from its header, and none of it is sent on", () => {
  const seen: Array<unknown> = []
  const sink = {
    forward: (piece: Buffer) => void seen.push(piece),
    changeUser: (it?: Buffer) => void seen.push(it),
    command: (code: number) => void seen.push(code),
  }
  expect([new Commands().push(Buffer.of(255, 255, 255, 0, 0x11), sink), seen]).toEqual([false, [undefined]])
})
