/** Workers on threads, apart from how a thread is started. */
export { copy } from "./copy.ts"
export { allocateLink, type Endpoint, type Endpoints, openLinks, type RingLink } from "./link.ts"
export { type Command, fromCauses, fromFailure, messageOf, type Report, toFailure, toPeerError } from "./messages.ts"
export type { Assignment } from "./serve.ts"
export { obey, type Supervisor, type SupervisorPort } from "./subordinate.ts"
