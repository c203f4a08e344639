/** The first byte of a client's command. */
export const Command = {
  quit: 0x01,
  initDatabase: 0x02,
  query: 0x03,
  listFields: 0x04,
  refresh: 0x07,
  statistics: 0x09,
  kill: 0x0c,
  ping: 0x0e,
  changeUser: 0x11,
  prepare: 0x16,
  execute: 0x17,
  longData: 0x18,
  closeStatement: 0x19,
  resetStatement: 0x1a,
  setOption: 0x1b,
  fetch: 0x1c,
  resetConnection: 0x1f,
} as const

export const Status = { inTransaction: 0x1, moreResults: 0x8, cursor: 0x40, lastRow: 0x80, noEscapes: 0x200 } as const

/** A frame of this length goes on in the next. */
export const fullFrame = 0xff_ffff

const widthAt = (bytes: Buffer, at: number) => {
  const first = bytes[at] ?? 0
  return first < 0xfc ? 1 : first === 0xfe ? 9 : first - 0xf9
}

/** Of the OK packet whose payload begins at `at`, behind its two length-encoded numbers. */
export const statusOfOk = (bytes: Buffer, at: number): number => {
  const second = at + 1 + widthAt(bytes, at + 1)
  return wordAt(bytes, second + widthAt(bytes, second))
}

/** Two bytes. Those beyond the end count as zero. */
export const wordAt = (bytes: Buffer, at: number): number => (bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8)
