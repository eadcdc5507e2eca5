/** Chromium looks at real dataflows. Every test also checks that the page logs no error and asks no other server. */
import { Effect, Redacted, Schema } from "effect"
import { Dataflow, Stream, Worker } from "effect-dataflow"
import type { Browser, BrowserContextOptions, Page } from "playwright-core"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { launchChromium } from "../support/chromium.ts"
import * as payments from "./payments.ts"
import { fragile, mount, repeating, serve, spelled } from "./support.ts"

let browser: Browser
beforeAll(async () => {
  browser = await launchChromium()
})
afterAll(() => browser.close())

const open = async (url: string, options: BrowserContextOptions = {}) => {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, reducedMotion: "reduce", ...options })
  page.setDefaultTimeout(20_000)
  const faults: Array<string> = []
  page.on("pageerror", (error) => faults.push(String(error)))
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().includes("net::ERR_")) faults.push(message.text())
  })
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()))
  onTestFinished(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  await page.goto(url)
  return page
}

const texts = (page: Page, selector: string) => expect.poll(() => page.locator(selector).allTextContents())
const marked = (page: Page, mark: string) => texts(page, `.node[aria-label*=", ${mark}"] .name`)
const says = (page: Page, selector: string) =>
  expect.poll(async () => (await page.locator(selector).allTextContents()).join("\n"))

it("names a slow operator as the bottleneck, and charts its time", async () => {
  const { run, url } = await serve()
  const done = repeating("ticks", Schema.Int, Array.from({ length: 200 }, (_, i) => i)).pipe(
    Stream.tap(() => Effect.void, { name: "quick" }),
    Stream.tap(() => Effect.sleep("5 millis"), { name: "look up" }),
    Stream.map((n) => n + 1, { name: "add one" })
  )
  await run(Dataflow.start(Dataflow.make({ probes: { done } })))
  const page = await open(url)
  await marked(page, "bottleneck").toEqual(["look up"])
  await texts(page, ".finding.bad .link").toEqual(["look up"])
  await says(page, ".label").toMatch(/[1-9][\d.]*K?\/sarray/)

  await page.locator(".finding.bad .link").click()
  await says(page, ".panel .chart").toMatch(/busy (9\d|100)%/)
  await expect.poll(() => page.locator(".panel polyline").count()).toBe(6)
})

it("names a forgotten input as the holder, and lights the path from it", async () => {
  const { run, url } = await serve()
  const orders = Dataflow.input({ name: "orders", schema: Schema.Int })
  const refunds = Dataflow.input({ name: "refunds", schema: Schema.Int })
  const total = Stream.count(Stream.concat(orders, Stream.map(refunds, (n) => -n, { name: "negate" })))
  const { inputs } = await run(Dataflow.start(Dataflow.make({ inputs: { orders, refunds }, outputs: { total } })))
  await run(inputs.orders.advanceTo(10))
  const page = await open(url)
  await marked(page, "holder").toEqual(["refunds"])
  await says(page, ".reasons").toMatch(/refunds on worker 0 has not advanced past 0/)
  const lit = await page.locator(".node.lit .name").allTextContents()
  expect(lit).toEqual(expect.arrayContaining(["refunds", "negate", "total"]))
  expect(lit).not.toContain("orders")
  expect(await page.locator(".edge.lit").count()).toBe(lit.length - 1)

  await run(inputs.refunds.advanceTo(20))
  await marked(page, "holder").toEqual(["orders"])
  await page.getByRole("button", { name: "Why is this output waiting?", expanded: true }).click()
  await texts(page, ".lit").toEqual([])
})

it("shows a hot key as skew, and even keys as none", async () => {
  const { run, url } = await serve({}, Worker.layerFibers(4))
  const Click = Schema.Struct({ user: Schema.Int, page: Schema.Int })
  const clicks = repeating("clicks", Click, Array.from({ length: 1000 }, (_, i) => ({ user: i, page: i % 10 ? 0 : i })))
  const by = (key: "user" | "page") =>
    Stream.tap(Stream.exchange(clicks, key), () => Effect.void, { name: `by ${key}` })
  await run(Dataflow.start(Dataflow.make({ probes: { users: by("user"), pages: by("page") } })))
  const page = await open(url)
  await marked(page, "skew").toEqual(["by page"])
  await says(page, ".finding.warn").toMatch(/by page reads 9\d% of its records on worker \d/)
  await page.getByRole("button", { name: /^by page, / }).click()
  await says(page, ".workers").toMatch(/reads 3\.\d× the mean/)
  expect([await page.locator(".workers tbody tr").count(), await page.locator(".workers .hot").count()]).toEqual([4, 1])
})

it("shows a failure with its cause, though the program ends at once", async () => {
  const { close, run, url } = await serve()
  const app = await run(Dataflow.start(fragile("sums")))
  const page = await open(url)
  await texts(page, "h1").toEqual(["sums"])
  await run(Effect.exit(Effect.andThen(app.write({ numbers: [-1] }), app.await)))
  await close()
  await says(page, ".failure").toMatch(/in check sign on worker 0.*OperatorError.*a negative number/s)
  await marked(page, "failed").toEqual(["check sign"])
  await says(page, ".notice").toMatch(/The program has ended/)
  await page.getByText("The whole cause").click()
  expect(await page.locator(".failure pre").innerText()).toMatch(/support\.ts/)
})

it("keeps markup in names, rows and failures as text", async () => {
  const markup = `<img src=x onerror="window.ran=1"></script><u>"'&amp;`
  const { run, url } = await serve()
  await run(Dataflow.start(spelled(markup)))
  const page = await open(url)
  for (const selector of ["h1", ".node .name", ".group", ".finding h3", ".source th", ".bad-rows .code"]) {
    await texts(page, selector).toContain(markup)
  }
  await says(page, ".bad-rows").toContain(`bad ${markup}`)
  await page.locator(".node").nth(1).click()
  await texts(page, ".panel h2").toEqual([markup])
  const made = () => page.evaluate(() => ["ran" in window, document.querySelectorAll("img, u").length])
  expect(await made()).toEqual([false, 0])

  const app = await run(Dataflow.start(fragile("other", markup)))
  await run(Effect.exit(app.write({ numbers: [-1] })))
  await page.getByRole("navigation").getByRole("button", { name: /^other/ }).click()
  await says(page, ".failure").toContain(markup)
  expect(await made()).toEqual([false, 0])
})

it("keeps the last picture when the connection is lost, and reconnects after a restart", async () => {
  const first = await serve()
  await first.run(Dataflow.start(fragile("before")))
  const page = await open(first.url)
  await texts(page, ".node .name").toContain("check sign")
  await page.route("**/state*", (route) => route.abort())
  await says(page, ".notice").toMatch(/Connection lost\. This is the last picture/)
  await page.getByRole("button", { name: /^check sign, / }).click()
  await texts(page, ".panel h2").toEqual(["check sign"])

  await first.close()
  await page.unrouteAll()
  const second = await serve({ port: Number(new URL(first.url).port) })
  await says(page, ".notice").toMatch(/The program has restarted/)
  await texts(page, "h1").toEqual(["before"])
  await second.run(Dataflow.start(spelled("after")))
  await texts(page, "h1").toEqual(["after"])
  await texts(page, ".notice").toEqual([])
})

it("lists several dataflows, says that one has finished, and follows it into its next run", async () => {
  const { run, url } = await serve()
  const page = await open(url)
  await says(page, "main").toMatch(/No dataflow has started yet/)
  await run(Dataflow.start(fragile("one")))
  const two = await run(Dataflow.start(fragile("two")))
  await page.getByRole("navigation").getByRole("button", { name: /^two/ }).click()
  await run(Effect.andThen(two.inputs.numbers.close, two.await))
  await says(page, ".notice").toMatch(/The run finished/)
  await run(Dataflow.start(fragile("two")))
  await texts(page, ".notice").toEqual([])
  await texts(page, "h1").toEqual(["two"])
  expect(await page.locator("nav button").count()).toBe(3)
})

it("draws 200 operators apart, and is worked by keyboard", async () => {
  const { run, url } = await serve()
  const numbers = Dataflow.input({ name: "numbers", schema: Schema.Int })
  const [first, ...rest] = Array.from(
    { length: 20 },
    (_, chain) =>
      Stream.region(numbers, `chain ${chain}`, (start) => {
        let stream: Stream.Stream<number> = start
        for (let step = 0; step < 10; step++) {
          stream = Stream.tap(stream, () => Effect.void, { name: `step ${chain}.${step}` })
        }
        return stream
      })
  )
  await run(Dataflow.start(Dataflow.make({ inputs: { numbers }, probes: { all: Stream.concatAll([first, ...rest]) } })))
  const page = await open(url)
  await expect.poll(() => page.locator(".node").count()).toBeGreaterThan(200)
  const boxes = await page.locator(".node").evaluateAll((nodes) =>
    nodes.map((node) => node.getBoundingClientRect().toJSON())
  )
  const overlap = (a: DOMRect, b: DOMRect) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom
  expect(boxes.filter((a) => boxes.some((b) => a !== b && overlap(a, b)))).toEqual([])

  const focus = () => page.evaluate(() => document.activeElement!.getAttribute("aria-label"))
  for (let tabs = 0; tabs < 10 && await focus() !== "numbers, input"; tabs++) await page.keyboard.press("Tab")
  expect(await focus()).toBe("numbers, input")
  const onwards = await page.locator(".across").count() > 0 ? "ArrowRight" : "ArrowDown"
  for (const key of [onwards, onwards, "Enter"]) await page.keyboard.press(key)
  await says(page, ".panel h2").toMatch(/^step \d+\.1$/)
  await page.keyboard.press("Escape")
  await texts(page, ".panel h2").toContain("Outputs")

  // The whole graph is one stop, and the three buttons that zoom follow it.
  for (let tabs = 0; tabs < 4; tabs++) await page.keyboard.press("Tab")
  expect(await focus()).toBe("Find an operator")
  await page.keyboard.type("step 17.8\n")
  await texts(page, ".panel h2").toEqual(["step 17.8"])
  const frame = (await page.locator(".frame").boundingBox())!
  await expect.poll(async () => {
    const { width, x, y } = (await page.locator(".node[aria-pressed=true]").boundingBox())!
    return width > 90 && x > frame.x && x + width < frame.x + frame.width && y > frame.y && y < frame.y + frame.height
  }).toBe(true)

  await page.getByLabel("Filter by name or region").fill("chain 13")
  await expect.poll(() => page.getByRole("region", { name: "Operators" }).locator("tbody tr").count()).toBe(10)
})

it("shows loops, regions, sources and checkpoints, in dark and light on a narrow screen", async () => {
  const { run, url } = await serve({}, payments.layer)
  await run(Dataflow.start(payments.dataflow))
  const page = await open(url, { viewport: { width: 360, height: 740 }, colorScheme: "dark" })
  await texts(page, ".group.region").toEqual(["fraud"])
  await texts(page, ".group.loop").toEqual(["loop"])
  expect(await page.locator(".edge.feedback").count()).toBe(2)
  await says(page, ".label").toMatch(/columnarby merchant/)
  await texts(page, ".source tbody th").toContain("payments.apac")
  await says(page, "[aria-label=Checkpoints]").toMatch(/Stored[1-9].*\d k?B/)
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360)

  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)![0]))
  expect(await red()).toBeLessThan(40)
  await page.getByRole("button", { name: "Switch between light and dark" }).click()
  expect(await red()).toBeGreaterThan(220)
})

it("takes the token as a password, and says when row text is off", async () => {
  const { run, url } = await serve({ token: Redacted.make("open:sesame"), rowText: false })
  await run(Dataflow.start(spelled("cards", "4111-1111")))
  const page = await open(url, { httpCredentials: { username: "anyone", password: "open:sesame" } })
  await says(page, ".bad-rows").toMatch(/switched off.*line 7/)
  expect(await page.content()).not.toContain("4111-1111")
})

it("works under a prefix, moves with the mouse, and lets the program's own server shut down", async () => {
  const { close, url } = await mount({ prefix: "/admin/flows" })
  const page = await open(`${url}/admin/flows`)
  const box = async () => (await page.locator(".node").first().boundingBox())!
  const [before, frame] = [await box(), (await page.locator(".frame").boundingBox())!]
  await page.mouse.move(frame.x + 10, frame.y + 10)
  await page.mouse.down()
  await page.mouse.move(frame.x + 70, frame.y + 50)
  await page.mouse.up()
  await expect.poll(async () => Math.round((await box()).x - before.x)).toBe(60)
  await page.keyboard.down("Control")
  await page.mouse.wheel(0, -100)
  await expect.poll(async () => (await box()).width).toBeGreaterThan(before.width * 1.2)
  await page.getByRole("button", { name: "Fit the whole graph" }).click()
  await expect.poll(box).toEqual(before)

  await close()
  await says(page, ".notice").toMatch(/Connection lost/)
})
