/** The bytes that open a connection, and the framing under them. Both sides are played from memory. */
import { deepStrictEqual, ok } from "node:assert"
import { createHmac } from "node:crypto"
import { dial, dialer, hello, listen, listener, replay, secret } from "../../node/network/handshake.ts"
import { mutate } from "../mutate.ts"
import type { Target } from "../target.ts"
import { tokens } from "../text.ts"

/** After the greeting come a frame's header, the signature, and the hello in JSON. */
const [FRAME, JSON_AT] = [40, 80]
const greetings = Buffer.concat([dialer.subarray(0, FRAME), listener.subarray(0, FRAME)])

export default ((random) => {
  const [side, valid, role, process] = random.pick(
    [[listen, dialer, "dialer", 1], [dial, listener, "listener", 0]] as const
  )
  if (random.below(2) === 0) {
    const bytes = random.below(20) === 0 ? valid : mutate(valid, random)
    const { outcome } = replay(side, bytes, 1 + random.below(100))
    if (typeof outcome === "string") return "refused"
    ok(valid.equals(bytes.subarray(0, valid.length)), "changed bytes were trusted")
    deepStrictEqual(outcome, { ...hello, process })
    return "read"
  }
  const json = Buffer.from(mutate(valid.subarray(JSON_AT), random, tokens))
  const signature = createHmac("sha256", secret).update(role).update(greetings).update(json).digest()
  const bytes = Buffer.concat([valid.subarray(0, FRAME + 8), signature, json])
  bytes.writeUInt32LE(signature.length + json.length, FRAME)
  const { outcome } = replay(side, bytes)
  if (typeof outcome === "string") return "refused"
  const said = JSON.parse(String(json))
  deepStrictEqual(outcome, Object.fromEntries(Object.keys(hello).map((key) => [key, said[key]])))
  return "read"
}) satisfies Target
