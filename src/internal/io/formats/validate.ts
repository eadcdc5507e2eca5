/** Runs a Schema's own checks and transformations, and reports what they refuse as a `Problem`. */
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { Problem, reasonOf, show } from "./errors.ts"

/** Gives a value, or a `Problem`. */
export type Convert = (raw: unknown) => unknown

const formatIssue = SchemaIssue.makeFormatterStandardSchemaV1()

/** The first thing that a Schema objected to. */
const problemOf = (issue: SchemaIssue.Issue, value: unknown): Problem => {
  const { message, path = [] } = formatIssue(issue).issues[0]
  const keys = path.map((step) => typeof step === "object" ? step.key : step)
  const found = keys.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], value)
  const reason = reasonOf(message).replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())
  const shown = found === undefined ? reason : `${reason}, found ${show(found)}`
  return keys.reduceRight((problem, key) => problem.within(key), new Problem(shown))
}

/** Runs a Schema's checks and transformations. */
export const decoderOf = (ast: SchemaAST.AST): Convert => {
  const decode = SchemaParser.decodeUnknownResult(Schema.make<Schema.Codec<unknown, unknown>>(ast))
  return (value) => {
    const result = decode(value)
    return result._tag === "Success" ? result.success : problemOf(result.failure, value)
  }
}

/** Runs a Schema's checks, and its transformations backwards. */
export const encoderOf = (schema: Schema.Codec<unknown, unknown>): Convert => {
  const encode = SchemaParser.encodeUnknownResult(schema)
  return (value) => {
    const result = encode(value)
    return result._tag === "Success" ? result.success : problemOf(result.failure, value)
  }
}

const encodedSide = (ast: SchemaAST.AST): Schema.Codec<unknown> => Schema.make(SchemaAST.toEncoded(ast))

/** Whether a value is a valid one of the encoded side. */
export const acceptorOf = (ast: SchemaAST.AST): (value: unknown) => boolean => SchemaParser.is(encodedSide(ast))

/** The encoded side, to and from the JSON in which Effect spells it. */
export const jsonCodecOf = (ast: SchemaAST.AST): Schema.Codec<unknown, unknown> => Schema.toCodecJson(encodedSide(ast))
