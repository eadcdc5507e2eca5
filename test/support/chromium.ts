import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { chromium } from "playwright-core"

export const launchChromium = () => {
  const executablePath = process.env.CHROMIUM ??
    process.env.PATH!.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync)
  if (executablePath === undefined) throw new Error("put chromium on the PATH, or set CHROMIUM")
  return chromium.launch({ executablePath, args: ["--disable-quic"] })
}
