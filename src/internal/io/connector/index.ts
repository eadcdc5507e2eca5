/** What connectors to servers share. */
export { ConnectorError, fail, fenced, inTime, timeoutOf, uniqueId } from "./error.ts"
export { type Parser, parser, printer } from "./json.ts"
export { patiently } from "./patience.ts"
