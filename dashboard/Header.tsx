import type { VNode } from "preact"
import { base, type Connection } from "./connection.ts"
import * as format from "./format.ts"
import { conditionOf, hasEnded, type Run, toneOf } from "./model.ts"
import { Icon, IconButton, Pill } from "./parts.tsx"

const links = {
  connecting: ["plain", "Connecting"],
  live: ["good", "Live"],
  lost: ["bad", "Offline"],
  closed: ["plain", "Ended"],
  refused: ["bad", "Refused"]
} as const

/** The page follows the system's scheme until this is pressed. */
const switchTheme = (): void => {
  const { style } = document.documentElement
  const isDark = style.colorScheme === ""
    ? matchMedia("(prefers-color-scheme: dark)").matches
    : style.colorScheme === "dark"
  style.colorScheme = isDark ? "light" : "dark"
}

export const Header = (
  { connection: { runs, state }, pick, run }: { connection: Connection; run: Run | undefined; pick: (run: Run) => void }
): VNode => {
  const snapshot = run?.snapshot
  return (
    <header>
      <div class="bar">
        <span class="logo">
          <Icon name="logo" />
        </span>
        <h1>{snapshot?.name ?? "Dataflow"}</h1>
        {snapshot !== undefined && (
          <>
            <Pill tone={toneOf(conditionOf(snapshot))}>{conditionOf(snapshot)}</Pill>
            <span class="about">
              {format.plural(snapshot.workers, "worker")} · {format.plural(snapshot.operators.length, "operator")} ·
              {hasEnded(snapshot) ? " ran for " : " up "}
              {format.duration(snapshot.at - snapshot.startedAt)}
            </span>
          </>
        )}
        <span class="tools">
          <a href={`${base}/metrics`}>Metrics</a>
          <a href={`${base}/snapshots`}>JSON</a>
          <span class={`dot ${links[state][0]}`}>{links[state][1]}</span>
          <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
        </span>
      </div>
      {runs.length > 1 && (
        <nav aria-label="Dataflows">
          {runs.map((each) => {
            const { id, name } = each.snapshot
            const condition = conditionOf(each.snapshot)
            const isShared = runs.some((other) => other !== each && other.snapshot.name === name)
            return (
              <button key={each.key} aria-current={each === run} onClick={() => pick(each)}>
                <span class={`dot ${toneOf(condition)}`}>{isShared ? `${name} #${id}` : name}</span>{" "}
                <small>{condition}</small>
              </button>
            )
          })}
        </nav>
      )}
    </header>
  )
}
