import { Schema } from "effect"
import { Container } from "effect-dataflow"
import { canGenerate } from "effect-dataflow/internal/value/codegen"
import { throws } from "node:assert"
import { kernelAgrees, lawsHold, routersAgree } from "./properties.ts"
import { fieldsAgree, givesBack } from "./shapes.ts"

for (let seed = 0; seed < 40; seed++) {
  await lawsHold(seed)
  kernelAgrees(seed)
  routersAgree(seed)
  givesBack(seed)
  fieldsAgree(seed)
}
const lists = Container.array(Schema.Array(Schema.Number), Container.makeOptions()).builder()
throws(() => {
  lists.push(Object.assign([], { 1: 1 }))
  lists.finish()
}, /number/)
console.log(`passed, canGenerate: ${canGenerate}`)
