import type * as Operator from "../../../Operator.ts"

/** Logic that reads its input and then sends the complete times. It reads nothing while some of those are left to send. */
export const whenCaughtUp = <S>(
  pending: Operator.Notificator<unknown, S>,
  send: (capability: Operator.Capability<unknown>, state: S) => void,
  read: () => void
): Operator.Logic => {
  let isBehind = false
  return () => {
    if (isBehind && !pending.forEach(send)) return
    read()
    isBehind = !pending.forEach(send)
  }
}
