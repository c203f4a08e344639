/** A shorter string takes little more room than its place in the table would. */
const shortest = 20

/**
 * The same text, held once however many objects have it, as a CA's certificate or a namespace's name is. V8 keeps one
 * copy of each property name, in a table that forgets those which nothing uses.
 */
export const interned = (text: string): string => {
  if (text.length < shortest) return text
  const names: Record<string, true> = Object.create(null)
  names[text] = true
  return Object.keys(names)[0] ?? text
}
