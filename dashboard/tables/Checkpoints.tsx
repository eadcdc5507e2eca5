import type { VNode } from "preact"
import * as format from "../format.ts"
import type { Snapshot } from "../model.ts"
import { Facts, Table } from "../parts.tsx"

export const Checkpoints = ({ checkpoints }: Pick<Snapshot, "checkpoints">): VNode | null => {
  if (checkpoints === null) return null
  const { ageMillis, count, everyMillis, failures, lastFailure, location, recent, resumedFrom } = checkpoints
  const longest = Math.max(1, ...recent.map(({ durationMillis }) => durationMillis))
  return (
    <section class="card section" aria-label="Checkpoints">
      <h2>Checkpoints</h2>
      {lastFailure !== null && (
        <p class="notice bad">
          <b>One failed at {format.clock(lastFailure.at)}.</b> {lastFailure.reason}
        </p>
      )}
      <div class="checkpoints">
        <Facts
          facts={{
            "Age": format.duration(ageMillis),
            "Taken every": format.duration(everyMillis),
            "Stored": format.exact(count),
            "Failed": format.exact(failures),
            "Resumed from": resumedFrom === null ? "a fresh start" : `checkpoint ${resumedFrom}`,
            "Location": location
          }}
        />
        {recent.length > 0 && (
          <Table label="Recent checkpoints" headings={["No.", "Taken", "Took", "#Size", "#Written"]}>
            {recent.map(({ at, bytes, durationMillis, id, writtenBytes }) => (
              <tr key={id}>
                <td>{id}</td>
                <td>{format.clock(at)}</td>
                <td class="share">
                  <i style={{ width: format.percent(0.55 * durationMillis / longest) }} />
                  {format.duration(durationMillis)}
                </td>
                <td class="number">{format.bytes(bytes)}</td>
                <td class="number">{format.bytes(writtenBytes)}</td>
              </tr>
            ))}
          </Table>
        )}
      </div>
    </section>
  )
}
