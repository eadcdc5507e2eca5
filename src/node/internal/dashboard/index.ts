export { addRoutes } from "./routes.ts"
export { listen } from "./server.ts"
