/** A server of its own for each contender, with the revenue example's tables and 1M orders. */
import { execFileSync } from "node:child_process"
import pg from "pg"
import { TABLES } from "../../examples/revenue/demo.ts"
import { find, host, startPostgres } from "../../examples/servers.ts"
import { scale } from "../harness.ts"

const ORDERS = Math.round(1_000_000 * scale)
const CUSTOMERS = Math.round(100_000 * scale)
const TRANSACTIONS = Math.round(5000 * scale)

/** Each transaction inserts 40 orders, updates 20 and deletes 40. */
export const CHANGES = 100 * TRANSACTIONS

const orders = (
  from: string,
  to: string
): string => `INSERT INTO orders SELECT n, n::bigint * 7919 % ${CUSTOMERS}, (n::bigint * 31 % 100000 * 0.01)
   FROM generate_series(${from}, ${to}) n`

export const openShop = async () => {
  const server = await startPostgres({ settings: { wal_level: "logical", max_wal_size: "8GB", autovacuum: "off" } })
  const address = { host, port: server.port, user: "postgres", database: "postgres" }
  const client = new pg.Client(address)
  await client.connect()
  await client.query([
    ...TABLES,
    `INSERT INTO customers SELECT n, 'region ' || n % 1000 FROM generate_series(0, ${CUSTOMERS - 1}) n`,
    orders("0", `${ORDERS - 1}`)
  ].join(";"))
  await client.query("VACUUM ANALYZE")
  let oldest = 0
  return {
    address,
    client,
    /** It blocks this process meanwhile, so that the changes wait on the server. */
    change(): void {
      const script = `DO $$ BEGIN FOR oldest IN ${oldest}..${(oldest += 40 * TRANSACTIONS) - 1} BY 40 LOOP
        ${orders(`oldest + ${ORDERS}`, `oldest + ${ORDERS + 39}`)};
        UPDATE orders SET amount = amount + 1 WHERE id BETWEEN oldest + ${ORDERS / 2} AND oldest + ${ORDERS / 2 + 19};
        DELETE FROM orders WHERE id BETWEEN oldest AND oldest + 39;
        COMMIT;
      END LOOP; END $$`
      execFileSync(find("psql", "install PostgreSQL"), [
        "-X",
        "-h",
        host,
        "-p",
        `${server.port}`,
        "-U",
        "postgres",
        "-c",
        script
      ])
    },
    async close(): Promise<void> {
      await client.end()
      await server.remove()
    }
  }
}

export type Shop = Awaited<ReturnType<typeof openShop>>
