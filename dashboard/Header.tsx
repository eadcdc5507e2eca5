import type { VNode } from "preact"
import { base, type Connection } from "./connection.ts"
import * as format from "./format.ts"
import { conditionOf, hasEnded, type Mark, type Run, type Snapshot, toneOf } from "./model.ts"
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

interface Props extends Pick<Connection, "runs" | "state"> {
  readonly live: boolean
  readonly run: Run | undefined
  readonly pick: (run: Run) => void
}

export const Header = ({ live, pick, run, runs, state }: Props): VNode => {
  /** An old picture must not look like good news. */
  const badgeOf = (snapshot: Snapshot): Mark => {
    const condition = conditionOf(snapshot)
    return live || hasEnded(snapshot)
      ? { label: condition, tone: toneOf(condition) }
      : { label: `was ${condition}`, tone: "plain" }
  }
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
            <Pill tone={badgeOf(snapshot).tone}>{badgeOf(snapshot).label}</Pill>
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
            const { label, tone } = badgeOf(each.snapshot)
            const isShared = runs.some((other) => other !== each && other.snapshot.name === name)
            return (
              <button key={each.key} aria-current={each === run} onClick={() => pick(each)}>
                <span class={`dot ${tone}`}>{isShared ? `${name} #${id}` : name}</span> <small>{label}</small>
              </button>
            )
          })}
        </nav>
      )}
    </header>
  )
}
