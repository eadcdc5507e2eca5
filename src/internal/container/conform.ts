/** Whether a value is already what columns would give back, so that an array may carry it as it is. */
import { type Layout, memberOf, type Node, type Slot } from "./layout.ts"

/** What columns keep as they are, such as instances of classes, is not looked into. */
export const allConform = (layout: Layout, values: ReadonlyArray<unknown>): boolean => {
  for (let i = 0; i < values.length; i++) if (!conforms(layout.root, values[i])) return false
  return true
}

const conforms = (node: Node, value: unknown): boolean => {
  switch (node._tag) {
    case "Int":
      return Number.isSafeInteger(value)
    case "Number":
      return typeof value === "number"
    case "String":
      return typeof value === "string"
    case "Struct":
      return typeof value === "object" && value !== null && hasExactly(node.fields, value as Record<string, unknown>)
    case "Tuple":
      return Array.isArray(value) && hasElements(node.elements, value)
    case "List":
      return Array.isArray(value) && allConform(node.items, value)
    case "Boolean":
      return typeof value === "boolean"
    case "BigInt":
      return typeof value === "bigint"
    case "Date":
      return value instanceof Date
    case "Constant":
      return value === node.value
    case "Literals":
      return node.codes.has(value)
    case "Union": {
      const member = memberOf(node, value)
      return member >= 0 && conforms(node.members[member].root, value)
    }
    case "Opaque":
      return true
  }
}

const hasElements = (elements: ReadonlyArray<Node>, values: ReadonlyArray<unknown>): boolean => {
  if (values.length !== elements.length) return false
  for (let i = 0; i < elements.length; i++) if (!conforms(elements[i], values[i])) return false
  return true
}

/** `for…in` reads fields by position, so this one function stays fast for records of every shape. */
const hasExactly = (fields: ReadonlyArray<Slot>, record: Record<string, unknown>): boolean => {
  let at = 0
  for (const name in record) {
    while (at < fields.length && fields[at].name !== name) if (!fields[at++].optional) return false
    if (at === fields.length) return false
    const field = fields[at++]
    if (!conforms(field.optional ? field.node.members[1].root : field.node, record[name])) return false
  }
  while (at < fields.length) if (!fields[at++].optional) return false
  return true
}
