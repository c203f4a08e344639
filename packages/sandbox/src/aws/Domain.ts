/** A domain name as Route 53 keeps it: in lower case, with a final dot. */
export const canonical = (name: string): string => name.toLowerCase().replace(/\.?$/, ".")

/** Route 53 lists names in the order of their labels reversed: `com.example.www.`. */
export const sortKey = (name: string): string => `${canonical(name).split(".").reverse().slice(1).join(".")}.`
