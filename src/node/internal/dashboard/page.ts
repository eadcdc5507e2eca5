/**
 * The page, which is one document with its script and styles inside. The package's bundle replaces this module with the
 * built page as a constant, so that it needs no file beside it. This form runs only from a checkout's TypeScript.
 */
export interface Page {
  readonly html: string
  /** Its Content-Security-Policy. */
  readonly policy: string
}

export const loadPage = async (): Promise<Page> => {
  const { buildPage } = await import(new URL("../../../../scripts/page.mjs", import.meta.url).href)
  return buildPage()
}
