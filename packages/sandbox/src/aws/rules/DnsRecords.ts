import { Effect } from "effect"
import * as Domain from "../Domain.js"
import { on, Refusal, type Rule } from "../Rule.js"
import { contentsOf, textOf, unescaped } from "../Xml.js"

interface RecordSet {
  readonly name: string
  readonly type: string | undefined
  readonly identifier: string | undefined
  /** All that a deletion must repeat. */
  readonly data: string
}

const recordSetOf = (xml: string): RecordSet => ({
  name: Domain.canonical(textOf(xml, "Name") ?? ""),
  type: textOf(xml, "Type"),
  identifier: textOf(xml, "SetIdentifier"),
  data: JSON.stringify([
    Number(textOf(xml, "TTL") ?? 0),
    contentsOf(xml, "Value")
      .map((value) => /^<!\[CDATA\[(.*)]]>$/s.exec(value)?.[1] ?? unescaped(value))
      .sort(),
    Domain.canonical(textOf(xml, "DNSName") ?? ""),
  ]),
})

/** The zone's sets after one more change of a batch. */
const applyChange = (sets: ReadonlyArray<RecordSet>, change: string) => {
  const [action, set] = [textOf(change, "Action"), recordSetOf(change)]
  const { name, type, identifier } = set
  const old = sets.find((each) => each.name === name && each.type === type && each.identifier === identifier)
  const others = sets.filter((each) => each !== old)
  const refuse = (why: string) => {
    const message = `Tried to ${action?.toLowerCase()} resource record set [name='${name}', type='${type}'] but ${why}`
    return Effect.fail(new Refusal({ code: "InvalidChangeBatch", message }))
  }
  if (action === "DELETE") {
    if (!old) return refuse("it was not found")
    return old.data === set.data
      ? Effect.succeed(others)
      : refuse("the values provided do not match the current values")
  }
  if (action === "CREATE" && old) return refuse("it already exists")
  const clashes = others.some((each) => each.name === name && (each.type === "CNAME") !== (type === "CNAME"))
  return clashes ? refuse("a CNAME cannot share its name with another type") : Effect.succeed([...others, set])
}

const validBatch: Rule = (call, next, moto) =>
  Effect.gen(function* () {
    const url = `${call.url}?maxitems=10000`
    const listed = yield* moto.send({ ...call, method: "GET", url, body: Buffer.alloc(0) })
    if (listed.status !== 200) return yield* next
    const sets: ReadonlyArray<RecordSet> = contentsOf(listed.body, "ResourceRecordSet").map(recordSetOf)
    yield* Effect.reduce(contentsOf(call.body, "Change"), sets, applyChange)
    // moto would refuse to create a set that it once had, if any other sorts after it.
    const batch = call.body.toString().replaceAll("<Action>CREATE<", "<Action>UPSERT<")
    return yield* moto.send({ ...call, body: Buffer.from(batch) })
  })

/** A batch of changes is applied only if each fits what the earlier ones leave. */
export const rules: ReadonlyArray<Rule> = [on(["route53:ChangeResourceRecordSets"], validBatch)]
