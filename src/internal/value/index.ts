/** The shape of a Schema, and its folds: equality, order, hash and bytes. */
export { builtIn, cached } from "./ast.ts"
export { checksum } from "./checksum.ts"
export { type Codec, codecOf, codecOfShape } from "./codec.ts"
export {
  canGenerate,
  type Compiled,
  generate,
  generateOnce,
  isInherited,
  quote,
  quoteKey,
  recordMaker,
  sharingCode
} from "./codegen.ts"
export type { CommonFields, Known, Unseen } from "./commonFields.ts"
export { concat } from "./concat.ts"
export { readBigInt, readData, writeBigInt, writeData } from "./data.ts"
export { describeShape, identityOf } from "./describe.ts"
export { fieldSchema, getterOf, hasField } from "./field.ts"
export { deferred, fitsOf, holdsOf, isNullish, memberOf, membersOf, presenceOf, unfit } from "./fit.ts"
export { FreeIds } from "./freeIds.ts"
export * as Hash from "./hash.ts"
export {
  type Hasher,
  hashInt32,
  hashNumber,
  hashString,
  keyGroupOf,
  keyGroups,
  spell,
  workerOf,
  workerOfGroup
} from "./hash.ts"
export { hasherOf } from "./hasher.ts"
export { KeyIndex } from "./keyIndex.ts"
export { keysMeet, type Meeting } from "./meet.ts"
export type { Mutable } from "./mutable.ts"
export { hashesAlike } from "./opaque.ts"
export {
  type Comparer,
  equalData,
  type Equals,
  equalsOf,
  exactOrderOf,
  hasForms,
  orderOf,
  whyUnordered
} from "./order.ts"
export { isPlain, somePart } from "./parts.ts"
export { describeValue, type Fields, isObject, misfit, refuse, setField, within } from "./plain.ts"
export {
  makeUtc,
  makeZoned,
  nanosOf,
  normalDecimal,
  normalDuration,
  printDecimal,
  significantOf,
  zoneName,
  zoneNamed
} from "./quantities.ts"
export { hashDateTime } from "./quantityHash.ts"
export { canonicalOf, lesserKeyOf, type Rebuild, tidyOf, unchanged } from "./rebuild.ts"
export { lowerBound, partitionPoint, upperBound } from "./search.ts"
export { assertSerializable, checksOf, encodedShapeOf, shapeOf, shapeOfAst } from "./shape.ts"
export type * as Shapes from "./shapeTypes.ts"
export type {
  Class,
  Collection,
  Constant,
  Field,
  List,
  Opaque,
  Optional,
  Quantity,
  Shape,
  Struct,
  Tuple,
  Union
} from "./shapeTypes.ts"
export { ownReaderOf, storedReaderOf, storedShapeOf } from "./stored.ts"
export { decodeTextAt } from "./text.ts"
export { isProduct } from "./union.ts"
