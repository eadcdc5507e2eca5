// Starts the other thread or process of a baseline, which is written in TypeScript.
import { register } from "tsx/esm/api"

register()
const { serve } = await import(process.argv[2])
await serve(Number(process.argv[3]), Number(process.argv[4]))
