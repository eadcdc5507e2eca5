/** Workers in other processes, over TCP. */
export { type Discover, follow, join } from "./member.ts"
export { type Options, settingsOf } from "./options.ts"
export { blame, formatAddress, type Settings } from "./settings.ts"
