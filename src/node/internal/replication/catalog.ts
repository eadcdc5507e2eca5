/** What the catalog says of the tables: where their rows are, what identifies one, and whether they can be followed. */
import * as Effect from "effect/Effect"
import { type ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { show } from "../../../internal/io/formats/index.ts"
import { type Database, quote, type TypeId } from "../../../internal/io/sql/index.ts"
import type { FollowedTable } from "./table.ts"

export interface Column {
  readonly name: string
  readonly type: TypeId
  readonly typeName: string
  readonly generated: boolean
  /** It changes whenever the column is altered, which may rewrite its values without a word in the log. */
  readonly version: string
}

/** A table, or one of its partitions or descendants. */
export interface Relation {
  readonly oid: number
  /** As SQL. */
  readonly name: string
  readonly kind: string
  readonly logged: boolean
  /** Its replica identity is the whole row. */
  readonly full: boolean
  /** From PostgreSQL 18 on, that includes generated columns. This is one that the publication would lack. */
  readonly unpublishable: string | null
  /** The columns of the index that identifies its rows, if it has one. */
  readonly key: ReadonlyArray<string>
  readonly columns: ReadonlyArray<Column>
  /** Its entry in the publication, which is new each time that it is added. */
  readonly membership: string | null
  readonly published: boolean
  /** The publication's row filter and list of columns, which are there from PostgreSQL 15 on. */
  readonly filter: string | null
  readonly listed: ReadonlyArray<string> | null
}

export interface Family {
  readonly table: FollowedTable
  readonly root: Relation
  /** The relations that hold rows. */
  readonly leaves: ReadonlyArray<Relation>
  /** Those of the table's fields, in their order. */
  readonly columns: ReadonlyArray<Column>
}

export interface Publication {
  readonly version: string
  /** It has every kind of change, under the names of the partitions. */
  readonly suits: boolean
}

export interface Catalog {
  readonly families: ReadonlyArray<Family>
  readonly publication: Publication | undefined
  /** While this is the same, the log has every change to the rows. */
  readonly version: string
}

const FAMILY = `
  WITH RECURSIVE family(oid) AS (
    SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
  ), published AS MATERIALIZED (
    SELECT schemaname, tablename, to_jsonb(t) AS entry FROM pg_publication_tables t WHERE pubname = $2
  )
  SELECT c.oid, format('%I.%I', n.nspname, c.relname) AS name, c.relkind AS kind, c.relpersistence = 'p' AS logged,
    c.relreplident = 'f' AS "full",
    (SELECT min(attname::text) FROM pg_attribute
      WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND c.relreplident = 'f'
        AND current_setting('server_version_num')::integer >= 180000
        AND NOT EXISTS (SELECT FROM pg_publication p
          WHERE pubname = $2 AND attgenerated = 's' AND to_jsonb(p) ->> 'pubgencols' = 's')) AS unpublishable,
    ARRAY(SELECT attname::text FROM pg_index, pg_attribute
      WHERE indrelid = c.oid AND attrelid = c.oid AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1])
        AND indimmediate AND indisvalid AND c.relreplident <> 'n'
        AND CASE c.relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END ORDER BY attnum) AS key,
    to_json(ARRAY(SELECT json_build_object('name', attname, 'type', atttypid || ' ' || atttypmod,
        'typeName', format_type(atttypid, NULL), 'generated', attgenerated <> '', 'version', attnum || ' ' || a.xmin::text)
      FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)) AS columns,
    (SELECT r.oid::text FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
      WHERE prrelid = c.oid AND pubname = $2) AS membership,
    entry IS NOT NULL AS published, entry ->> 'rowfilter' AS filter, entry -> 'attnames' AS listed
  FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN published ON schemaname = n.nspname AND tablename = c.relname
  ORDER BY c.oid <> to_regclass($1)::oid, c.oid`

const PUBLICATION = `
  SELECT oid || ' ' || xmin::text AS version,
    pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AS suits
  FROM pg_publication WHERE pubname = $1`

/** The labels and the fields within some types. Renaming one changes the text of stored values, and the log says nothing. */
const SPELLINGS = `
  WITH RECURSIVE part(oid) AS (
    SELECT unnest($1::oid[]) UNION SELECT inner_type FROM part JOIN pg_type USING (oid), LATERAL (
      VALUES (typbasetype), (typelem) UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
    ) AS inner_types(inner_type)
  )
  SELECT md5(json_agg(spelling ORDER BY spelling COLLATE "C")::text) AS spellings FROM part, LATERAL (
    SELECT e.oid || ' ' || enumlabel FROM pg_enum e WHERE enumtypid = part.oid
    UNION ALL SELECT concat_ws(' ', attrelid, attnum, atttypid, attname) FROM pg_type t, pg_attribute
      WHERE t.oid = part.oid AND attrelid = typrelid AND attnum > 0
  ) AS spellings(spelling)`

const isRead = (table: FollowedTable, { key }: Relation) => ({ name }: Column): boolean =>
  key.includes(name) || table.fields.some((field) => field.name === name)

/** Why the log would not have all of a relation's changes. */
const faultOf = (table: FollowedTable, relation: Relation): string | undefined => {
  const { columns, filter, full, key, kind, listed, logged, name, unpublishable } = relation
  if (kind === "p") return undefined
  if (kind !== "r") return `${name} is not an ordinary table; follow the tables that it is made of`
  if (!logged) return `${name} is not in the log; run ALTER TABLE ${name} SET LOGGED`
  // In a publication, such a table would refuse its users' updates.
  if (key.length === 0 && !full) {
    return `${name} has no replica identity; give it a primary key that is not deferrable, `
      + `or run ALTER TABLE ${name} REPLICA IDENTITY FULL`
  }
  const read = columns.filter(isRead(table, relation))
  const generated = read.find((column) => column.generated)
  if (generated !== undefined) {
    return `the column ${show(generated.name)} is generated, which a run does not read; compute it in the dataflow`
  }
  // With this too, a publication would make the table refuse its users' updates.
  if (unpublishable !== null) {
    return `the replica identity of ${name} includes the generated column ${show(unpublishable)}; make a key its `
      + "identity or, if the column is stored, make the publication WITH (publish_generated_columns = stored)"
  }
  return filter !== null || read.some((column) => listed?.includes(column.name) === false)
    ? `the publication leaves out some rows or columns of ${name}; publish the whole table, and filter in the dataflow`
    : undefined
}

/** The types that a table's columns had, by the table and then the column. */
export type KnownTypes = ReadonlyArray<readonly [table: string, column: string, type: string]>

export const typesOf = ({ families }: Catalog): KnownTypes =>
  families.flatMap(({ columns, table }) => columns.map(({ name, typeName }) => [table.target, name, typeName] as const))

export const START_OVER = "delete the checkpoints to start over with a new snapshot"

const readFamily = Effect.fnUntraced(function*(
  { query }: Database,
  table: FollowedTable,
  publication: string,
  known: KnownTypes
): Effect.fn.Return<Family & { readonly version: unknown }, ConnectorError> {
  const { fields, path, target } = table
  const relations = yield* query<Relation>(FAMILY, path.map(quote).join("."), publication)
  if (relations.length === 0) return yield* fail(target, "NotFound", "there is no such table")
  const [root] = relations
  const columns: Array<Column> = []
  for (const { name } of fields) {
    const column = root.columns.find((column) => column.name === name)
    const before = known.find(([table, column]) => table === target && column === name)?.[2]
    if (before !== undefined && before !== column?.typeName) {
      const now = column === undefined
        ? "has been dropped or renamed"
        : `has changed from ${before} to ${column.typeName}`
      const remedy = `change it back, or make the Schema suit the table and ${START_OVER}`
      return yield* fail(target, "Changed", `the column ${show(name)} ${now}; ${remedy}`)
    }
    if (column === undefined) {
      const has = root.columns.map(({ name }) => show(name)).join(", ")
      return yield* fail(target, "NotFound", `no column ${show(name)}; the table has ${has}`)
    }
    columns.push(column)
  }
  const fault = relations.map((relation) => faultOf(table, relation)).find((fault) => fault !== undefined)
  if (fault !== undefined) return yield* fail(target, "Invalid", fault)
  const version = relations.map((relation) => {
    const { columns, key, membership, oid, published } = relation
    return [oid, key, membership, published, columns.filter(isRead(table, relation)).map(({ version }) => version)]
  })
  const leaves = relations.filter(({ kind }) => kind === "r")
  return { table, root, leaves, columns, version: [target, fields.map(({ name }) => name).sort(), version] }
})

/** Fails if a table cannot be followed, or a column no longer has the type that it is `known` to have had. */
export const readCatalog = Effect.fnUntraced(function*(
  database: Database,
  tables: ReadonlyArray<FollowedTable>,
  name: string,
  known: KnownTypes
): Effect.fn.Return<Catalog, ConnectorError> {
  const families = yield* Effect.forEach(tables, (table) => readFamily(database, table, name, known))
  const publication = (yield* database.query<Publication>(PUBLICATION, name)).at(0)
  const versions = families.map(({ version }) => JSON.stringify(version)).sort()
  const types = families.flatMap(({ leaves, table }) =>
    leaves.flatMap((leaf) => leaf.columns.filter(isRead(table, leaf)).map(({ type }) => Number.parseInt(type)))
  )
  const [{ spellings }] = yield* database.query<{ spellings: string | null }>(SPELLINGS, [...new Set(types)])
  return { families, publication, version: JSON.stringify([publication?.version, versions, spellings]) }
})
