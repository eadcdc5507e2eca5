import { DataflowError } from "effect-dataflow"
import { Core } from "effect-dataflow/internal/engine/runtime/core"
import { Kind } from "effect-dataflow/internal/engine/runtime/frames"
import type { Link } from "effect-dataflow/internal/engine/runtime/link"
import { RealTime } from "effect-dataflow/internal/engine/runtime/pacing"
import { expect, it } from "vitest"
import { framesByContainer } from "./frames.ts"

it.each(Object.entries(framesByContainer))(
  "frames of %s are refused if cut short or made longer",
  (_, { frames, read }) => {
    expect(frames.map((frame) => read(frame).length)).toEqual([2, 2, 0, 0, 0])
    for (const frame of frames) {
      for (const length of frame.keys()) expect(() => read(frame.slice(0, length))).toThrow(DataflowError.DecodeError)
      expect(() => read(Uint8Array.of(...frame, 0))).toThrow(DataflowError.DecodeError)
    }
  }
)

it("a frame that cannot be read fails the worker, and names its sender", () => {
  const link = { poll: (receive) => receive(Uint8Array.of(Kind.control, 255)) } as Link
  const core = new Core(0, [undefined, link], new RealTime())
  core.poll()
  expect(core.failure?.message).toMatch(/^worker 1: it sent a frame that cannot be read/)
})
