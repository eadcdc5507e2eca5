// An entry module that goes wrong in the way that its URL names.
const how = new URL(import.meta.url).searchParams.get("how")
if (how === "throw") throw new RangeError("no such table", { cause: new Error("deeper") })
if (how === "exit") process.exit(3)
if (how === "hang") await new Promise(() => {})

export default {}
