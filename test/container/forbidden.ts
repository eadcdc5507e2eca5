import { canGenerate } from "../../src/internal/value/codegen.ts"
import { kernelAgrees, lawsHold, routersAgree } from "./properties.ts"

for (let seed = 0; seed < 40; seed++) {
  await lawsHold(seed)
  kernelAgrees(seed)
  routersAgree(seed)
}
console.log(`passed, canGenerate: ${canGenerate}`)
