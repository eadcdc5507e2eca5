/** What must be read before the figures: that they are old, or that the run is over. */
import type { VNode } from "preact"
import type { Connection } from "./connection.ts"
import * as format from "./format.ts"
import type { Snapshot } from "./model.ts"
import { OperatorLink, type Select } from "./parts.tsx"

const troubles = {
  lost: ["bad", "Connection lost."],
  closed: ["plain", "The program has ended."],
  refused: ["bad", "The server refuses this browser. Reload to sign in again."]
} as const

export const ConnectionNotice = ({ connection: { heardAt, outdated, state } }: { connection: Connection }): VNode => (
  <div role="status" class="announce">
    {state !== "live" && state !== "connecting"
      ? (
        <p class={`notice ${troubles[state][0]}`}>
          <b>{troubles[state][1]}</b>{" "}
          {heardAt !== undefined && `This is the last picture, from ${format.clock(heardAt)}. `}
          The page will reconnect by itself.
        </p>
      )
      : outdated && (
        <p class="notice info">
          <b>The program has restarted.</b> This is the last picture from before, until it starts a dataflow.
        </p>
      )}
  </div>
)

export const RunNotice = ({ select, snapshot }: { snapshot: Snapshot; select: Select }): VNode => {
  const { at, failure, operators, silentWorkers, status } = snapshot
  return (
    <div role="status" class="announce">
      {failure !== null && (
        <section class="notice bad failure" aria-label="Failure">
          <h2>
            The run failed at {format.clock(at)}
            {failure.operator !== null && (
              <>
                , in <OperatorLink operator={operators[failure.operator]} select={select} />
              </>
            )}
            {failure.worker !== null && ` on worker ${failure.worker}`}
          </h2>
          <p>
            <b>{failure.name}</b> {failure.message}
          </p>
          {failure.cause !== "" && (
            <details>
              <summary>The whole cause</summary>
              <pre tabIndex={0}>{failure.cause}</pre>
            </details>
          )}
        </section>
      )}
      {(status === "finished" || status === "stopped") && (
        <p class="notice info">
          <b>The run {status === "finished" ? "finished" : "was stopped"} at {format.clock(at)}.</b>{" "}
          Rates are averages over the whole run.
        </p>
      )}
      {status === "starting" && (
        <p class="notice info">
          <b>The run is starting.</b> It is being built or restored, or is catching up.
        </p>
      )}
      {silentWorkers.length > 0 && (
        <p class="notice warn">
          <b>No answer from worker {silentWorkers.join(", ")}.</b> The figures shown are the last that were given.
        </p>
      )}
    </div>
  )
}
