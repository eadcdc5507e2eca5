import { generateKeyPairSync, sign, X509Certificate } from "node:crypto"

const der = (tag: number, ...parts: Array<Uint8Array | string>) => {
  const body = Buffer.concat(parts.map((part) => typeof part === "string" ? Buffer.from(part, "hex") : part))
  const size = body.length
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255]
  return Buffer.concat([Buffer.from([tag, ...length]), body])
}
const sequence = (...parts: Array<Uint8Array | string>) => der(0x30, ...parts)

/** A new self-signed certificate for 127.0.0.1, so that no key has to be kept with the tests. */
export const selfSigned = () => {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519")
  const algorithm = sequence(der(0x06, "2b6570"))
  const name = sequence(der(0x31, sequence(der(0x06, "550403"), der(0x0c, Buffer.from("test")))))
  const validity = sequence(der(0x17, Buffer.from("200101000000Z")), der(0x18, Buffer.from("99991231235959Z")))
  const address = sequence(der(0x06, "551d11"), der(0x04, sequence(der(0x87, "7f000001"))))
  const key = publicKey.export({ type: "spki", format: "der" })
  const body = sequence(
    der(0xa0, "020102"),
    "020101",
    algorithm,
    name,
    validity,
    name,
    key,
    der(0xa3, sequence(address))
  )
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    cert: new X509Certificate(sequence(body, algorithm, der(0x03, "00", sign(null, body, privateKey)))).toString()
  }
}
