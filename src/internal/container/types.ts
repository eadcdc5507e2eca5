/** The types of the container layer. `Container.ts` declares and documents the capabilities. */
export type {
  Buildable,
  Builder,
  Container,
  Countable,
  Encodable,
  ExactBuilder,
  Minimal,
  Partitionable,
  Readable,
  Recyclable,
  Viewable
} from "../../Container.ts"

declare const RecordType: unique symbol

/** A batch of records of type `A`, stored column by column. */
export interface Columns<out A> {
  readonly [RecordType]?: A
  readonly length: number
}
