import { FastCheck as fc } from "effect"
import { expect, test } from "vitest"
import { Command, fullFrame, Status } from "../../src/doors/mysql/Codes.js"
import { Conversation } from "../../src/doors/mysql/Conversation.js"
import { integer } from "../../src/doors/mysql/Fields.js"
import { Capability, frame } from "../../src/doors/mysql/Packets.js"

const ok = (status: number, kind = 0) =>
  Buffer.concat([Buffer.of(kind, 0xfc, 1, 1, 0xfe), Buffer.alloc(8, 1), integer(status, 2), integer(0, 2)])
const error = Buffer.of(0xff, 1, 4, 0x23)
const definitions = (count: number) => Array.from({ length: count }, () => Buffer.from("\x03def"))
const wire = (packets: ReadonlyArray<Buffer>) => Buffer.concat(packets.map((packet, i) => frame(i + 1, packet)))

const dialect = (hasEof: boolean) => {
  const end = (status: number) =>
    hasEof ? Buffer.concat([Buffer.of(0xfe, 1, 0), integer(status, 2)]) : ok(status, 0xfe)
  const list = (count: number, status = 0) => [...definitions(count), ...(hasEof && count > 0 ? [end(status)] : [])]
  const head = (count: number) => (count < 251 ? Buffer.of(count) : integer((count << 8) | 0xfc, 3))
  return { end, list, head, start: () => new Conversation(hasEof ? 0 : Capability.deprecateEof, 0) }
}

const rows = fc.array(
  fc.uint8Array({ minLength: 1, maxLength: 30, max: 0xfd }).map((it) => Buffer.from(it)),
  { maxLength: 3 },
)
const result = fc.record({ columns: fc.constantFrom(0, 1, 2, 251), rows, status: fc.nat(3) })
const exchange = fc.oneof(
  fc.record({ results: fc.array(result, { minLength: 1, maxLength: 3 }), fails: fc.boolean() }),
  fc.record({ columns: fc.nat(2), parameters: fc.nat(2) }),
)

test("however answers are cut up, a boundary is seen at their last byte, and only outside a transaction", () => {
  const cases = fc.tuple(fc.boolean(), fc.array(exchange, { maxLength: 4 }), fc.integer({ min: 1, max: 60 }))
  const check = fc.property(cases, ([hasEof, exchanges, size]) => {
    const { end, list, head, start } = dialect(hasEof)
    const conversation = start()
    let status = 0
    for (const it of exchanges) {
      const packets: Array<Buffer> = []
      if ("results" in it) {
        for (const [i, { columns, rows, ...own }] of it.results.entries()) {
          const isLast = i === it.results.length - 1
          if (columns > 0) packets.push(head(columns), ...list(columns), ...rows)
          if (!(isLast && it.fails)) status = own.status | (isLast ? 0 : Status.moreResults)
          packets.push(isLast && it.fails ? error : columns > 0 ? end(status) : ok(status))
        }
      } else {
        const prepared = Buffer.of(0, 1, 0, 0, 0, it.columns, 0, it.parameters, 0, 0, 0, 0)
        packets.push(prepared, ...list(it.parameters), ...list(it.columns))
      }
      conversation.command("results" in it ? Command.query : Command.prepare, 0)
      let isEarly = false
      for (let [bytes, at] = [wire(packets), 0]; at < bytes.length; at += size) {
        isEarly ||= conversation.isAnswered
        conversation.push(bytes.subarray(at, at + size))
      }
      expect([isEarly, conversation.isAnswered, conversation.isAtBoundary]).toEqual([false, true, status % 2 === 0])
    }
  })
  fc.assert(check, { seed: 11, numRuns: 200 })
})

const after = (conversation: Conversation, code: number, argument: number, ...packets: Array<Buffer>) => {
  conversation.command(code, argument)
  conversation.push(wire(packets))
  return conversation.isAtBoundary
}

test.each([true, false])("an open cursor and long data put a boundary off (EOF packets: %s)", (hasEof) => {
  const { end, start } = dialect(hasEof)
  const it = start()
  expect([
    after(it, Command.execute, 7, Buffer.of(1), ...definitions(1), end(Status.cursor)),
    after(it, Command.ping, 0, ok(0)),
    after(it, Command.fetch, 7, Buffer.of(0, 0), end(Status.cursor)),
    after(it, Command.fetch, 7, end(Status.lastRow)),
    after(it, Command.longData, 8),
    after(it, Command.execute, 7, ok(0)),
    after(it, Command.execute, 8, ok(0)),
    after(it, Command.longData, 8),
    after(it, Command.closeStatement, 8),
  ]).toEqual([false, false, false, true, false, false, true, false, true])
})

test("a row of several frames ends nothing, whatever each begins with", () => {
  const { end, start } = dialect(false)
  const it = start()
  expect(after(it, Command.query, 0, Buffer.of(1), ...definitions(1), Buffer.alloc(fullFrame, 0xfe), end(0))).toBe(
    false,
  )
  it.push(wire([end(0)]))
  expect(it.isAtBoundary).toBe(true)
})

test("commands that are sent ahead must all be answered", () => {
  const it = dialect(true).start()
  it.command(Command.query, 0)
  expect(after(it, Command.ping, 0, ok(0))).toBe(false)
  it.push(wire([ok(0)]))
  expect(it.isAtBoundary).toBe(true)
})

test("COM_SET_OPTION changes what the next backend is told", () => {
  const it = dialect(true).start()
  const told = [0, 1].map((option) => after(it, Command.setOption, option, ok(0)) && it.capabilities)
  expect(told).toEqual([Capability.multiStatements, 0])
})

test.each<[string, (it: Conversation) => unknown]>([
  ["an unknown command", (it) => after(it, 0x12, 0, ok(0))],
  ["a packet that answers nothing", (it) => it.push(wire([error]))],
  ["a change of user that failed", (it) => after(it, Command.changeUser, 0, error)],
  ["a command within a file", (it) => [after(it, Command.query, 0, Buffer.of(0xfb)), after(it, 3, 0, ok(0), ok(0))]],
])("after %s there is never a boundary again", (_, happen) => {
  const it = dialect(true).start()
  happen(it)
  expect(after(it, Command.ping, 0, ok(0))).toBe(false)
})
