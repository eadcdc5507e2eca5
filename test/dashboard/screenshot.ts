/** `npm run screenshot` makes docs/dashboard.png from a real run. The page uses the font Inter where it is installed. */
import { Effect } from "effect"
import { Dataflow } from "effect-dataflow"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import { fileURLToPath } from "node:url"
import { launchChromium } from "../support/chromium.ts"
import { dataflow, layer } from "./payments.ts"

const shoot = async (url: string) => {
  const browser = await launchChromium()
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, deviceScaleFactor: 1.5 })
    await page.goto(url)
    await page.getByRole("button", { name: /score with model, .*bottleneck/ }).waitFor()
    const why = page.locator(".finding", { hasText: "alerts" }).getByRole("button", { name: /^Why/ })
    if (await why.getAttribute("aria-expanded") === "false") await why.click()
    await page.screenshot({ path: fileURLToPath(new URL("../../docs/dashboard.png", import.meta.url)) })
  } finally {
    await browser.close()
  }
}

await Effect.gen(function*() {
  const { url } = yield* Dashboard.Dashboard
  yield* Dataflow.start(dataflow)
  // The charts need a past.
  yield* Effect.sleep("20 seconds")
  yield* Effect.promise(() => shoot(url))
}).pipe(Effect.scoped, Effect.provide([layer, Dashboard.layer({ port: 0 })]), Effect.runPromise)
