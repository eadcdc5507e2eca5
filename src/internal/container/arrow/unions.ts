/** Unions as structs, since Parquet has no unions and few readers take Arrow's. */
import { misfit, setField, type Shape, type Struct } from "../../value/index.ts"
import { isStructCell } from "./cells.ts"
import { type ColumnType, type Mapping, MISFIT, type NamedType, structType } from "./types.ts"

export interface Member {
  readonly name: string
  readonly shape: Shape
  /** The union's members that this stands for. */
  readonly indices: ReadonlyArray<number>
  readonly mapping: Mapping
}

type MemberOf = (value: unknown) => number

const chooser = <M extends Member>(members: ReadonlyArray<M>, memberOf: MemberOf): (value: unknown) => M => {
  const byIndex = new Map(members.flatMap((member) => member.indices.map((index) => [index, member])))
  return (value) => {
    const member = byIndex.get(memberOf(value))
    if (member === undefined) throw misfit("a member of the union", value)
    return member
  }
}

const orNull = (type: ColumnType): ColumnType => ({ ...type, nullable: true })

/** A struct's cell in which every field is null. */
const nullsOf = (fields: ReadonlyArray<NamedType>): Record<string, unknown> => {
  const cell = {}
  for (const [name] of fields) setField(cell, name, null)
  return cell
}

/** A field for each member, of which one is not null. Any other column is read as the one member that it fits. */
export const byMember = (members: ReadonlyArray<Member>, memberOf: MemberOf): Mapping => {
  const fields = members.map(({ mapping, name }): NamedType => [name, orNull(mapping.type)])
  const choose = chooser(members, memberOf)
  const toCell = (value: unknown): unknown => {
    const [cell, { mapping, name }] = [nullsOf(fields), choose(value)]
    setField(cell, name, mapping.toCell(value))
    return cell
  }
  const fromCell = (cell: unknown): unknown => {
    const held = isStructCell(cell) ? Object.keys(cell).filter((name) => cell[name] !== null) : []
    const named = held.length === 1 ? members.find(({ name }) => name === held[0]) : undefined
    if (named !== undefined) return named.mapping.fromCell((cell as Record<string, unknown>)[named.name])
    const values = members.map(({ mapping }) => mapping.fromCell(cell)).filter((value) => value !== MISFIT)
    return values.length === 1 ? values[0] : MISFIT
  }
  return { type: structType(fields), toCell, fromCell }
}

/** The column of a name that some of a union's structs have. Where their types differ it has a field for each. */
interface Merged {
  readonly type: ColumnType
  readonly split: ReadonlyArray<NamedType> | undefined
}

const fieldsOf = ({ mapping: { type } }: Member): ReadonlyArray<NamedType> => type.kind === "Struct" ? type.fields : []

const merge = (members: ReadonlyArray<Member>): Map<string, Merged> => {
  const holders = new Map<string, Array<NamedType>>()
  for (const member of members) {
    for (const [name, type] of fieldsOf(member)) holders.set(name, [...holders.get(name) ?? [], [member.name, type]])
  }
  return new Map(Array.from(holders, ([name, types]): [string, Merged] => {
    const split = types.map(([member, type]): NamedType => [member, orNull(type)])
    const alike = new Set(split.map(([, type]) => JSON.stringify(type))).size === 1
    const nullable = types.length < members.length || (alike && types.some(([, type]) => type.nullable))
    return [name, { type: { ...alike ? types[0][1] : structType(split), nullable }, split: alike ? undefined : split }]
  }))
}

const isTag = (cell: unknown, tag: unknown): boolean =>
  cell === (tag ?? null) || (typeof cell === "bigint" && typeof tag === "number" && Number(cell) === tag)

/** Whether a row could be of this member: by its tag, or else by which of its cells are null. */
const matcherOf = (member: Member, discriminant: string | undefined): (cell: Record<string, unknown>) => boolean => {
  const tags = (member.shape as Struct).fields.flatMap(({ name, optional, shape }) =>
    shape._tag === "Constant" && !optional ? [[name, shape.value] as const] : []
  )
  const tag = tags.find(([name]) => name === discriminant)
  if (tag !== undefined) return (cell) => isTag(cell[tag[0]], tag[1])
  const types = new Map(fieldsOf(member))
  return (cell) =>
    tags.every(([name, value]) => isTag(cell[name], value)) &&
    Object.keys(cell).every((name) => cell[name] === null ? types.get(name)?.nullable !== false : types.has(name))
}

export interface Flattened extends Mapping {
  /** What a cell of the column `name` holds for the member at `index`, or `MISFIT` if it is another member's. */
  readonly ownCell: (index: number, name: string) => (cell: unknown) => unknown
}

/** A column of another writer has no fields for the members, and is taken as it is. */
const unsplit = (member: Member, split: Merged["split"]) => (cell: unknown): unknown => {
  if (split === undefined || !isStructCell(cell) || !split.every(([name]) => Object.hasOwn(cell, name))) return cell
  return split.every(([name]) => name === member.name || cell[name] === null) ? cell[member.name] : MISFIT
}

/** One struct with the fields of all the members, which are structs. A row has null for those of the others. */
export const flattened = (
  members: ReadonlyArray<Member>,
  memberOf: MemberOf,
  discriminant: string | undefined
): Flattened => {
  const columns = merge(members)
  const fields = Array.from(columns, ([name, { type }]): NamedType => [name, type])
  const splits = Array.from(columns).flatMap(([name, { split }]) => split === undefined ? [] : [{ name, split }])
  const matched = members.map((member) => ({
    ...member,
    matches: matcherOf(member, discriminant),
    splits: splits.filter(({ split }) => split.some(([name]) => name === member.name))
  }))
  const choose = chooser(matched, memberOf)
  const toCell = (value: unknown): unknown => {
    const member = choose(value)
    const cell = { ...nullsOf(fields), ...member.mapping.toCell(value) as object }
    for (const { name, split } of member.splits) setField(cell, name, { ...nullsOf(split), [member.name]: cell[name] })
    return cell
  }
  const fromCell = (cell: unknown): unknown => {
    for (const member of isStructCell(cell) ? matched : []) {
      if (!member.matches(cell as Record<string, unknown>)) continue
      const own = { ...cell as Record<string, unknown> }
      for (const { name, split } of member.splits) {
        if (Object.hasOwn(own, name)) setField(own, name, unsplit(member, split)(own[name]))
      }
      if (member.splits.every(({ name }) => own[name] !== MISFIT)) return member.mapping.fromCell(own)
    }
    return MISFIT
  }
  const ownCell: Flattened["ownCell"] = (index, name) => unsplit(members[index], columns.get(name)?.split)
  return { type: structType(fields), toCell, fromCell, ownCell }
}
