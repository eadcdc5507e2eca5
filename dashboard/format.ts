/** Figures as short text. */
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 })
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 })

export const NONE = "–"

export const count = (value: number): string => compact.format(value < 10 ? Math.round(value * 10) / 10 : value)
export const exact = (value: number): string => whole.format(value)
export const rate = (value: number): string => `${count(value)}/s`
export const percent = (share: number): string => `${Math.round(share * 100)}%`
export const plural = (amount: number, noun: string): string => `${exact(amount)} ${noun}${amount === 1 ? "" : "s"}`

export const bytes = (value: number): string => {
  const rounded = Number(value.toPrecision(3))
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, rounded)) / 3))
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`
}

const units = [[31_557_600_000, "y"], [86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]] as const

export const duration = (millis: number | null): string => {
  if (millis === null) return NONE
  const [size, unit] = units.find(([size]) => Math.abs(millis) >= size) ?? [1, "ms"]
  const amount = millis / size
  return `${Math.abs(amount) < 10 && size > 1 ? amount.toFixed(1) : Math.round(amount)} ${unit}`
}

/** A source is often named by its file, and the end of a path says the most. */
export const name = (text: string): string => text.replace(/(^|\s)(\/|[A-Z]:\\)\S+[/\\](?=\S)/, "$1…/")

export const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`

export const clock = (at: number): string => new Date(at).toLocaleTimeString("en-GB")

/** A dataflow's time has no unit. One that would be a date from 1973 to 2286 in milliseconds is shown as that date. */
export const time = (value: string | number | null): string =>
  String(value ?? NONE).replace(
    /(?<![\d.-])\d{12,13}(?![\d.])/g,
    (millis) => new Date(Number(millis)).toISOString().replace("T", " ").replace("Z", " UTC")
  )

export const frontier = (times: ReadonlyArray<string>): string => times.map(time).join(" and ") || "done"
