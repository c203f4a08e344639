import { closest, distance } from "fastest-levenshtein"

/** The candidate that `word` is likely a slip for, if any. */
export const nearest = (word: string, candidates: ReadonlyArray<string>): string | undefined => {
  const [given, known] = [word.slice(0, 100).toLowerCase(), candidates.map((candidate) => candidate.toLowerCase())]
  if (known.length === 0) return undefined
  const best = closest(given, known)
  const near = distance(given, best) <= Math.min(Math.max(2, best.length / 3), best.length / 2)
  return near ? candidates[known.indexOf(best)] : undefined
}

/** Whether `word` is at most two edits from `name`. */
export const isSlipFor = (word: string, name: string): boolean => distance(word.slice(0, 100).toLowerCase(), name) <= 2

/** The end of a sentence about an unknown word, or nothing. */
export const didYouMean = (word: string, candidates: ReadonlyArray<string>): string => {
  const guess = nearest(word, candidates)
  return guess === undefined ? "" : `; did you mean ${guess}?`
}

/** Such as "1 node" or "2 nodes". */
export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`
