/** OpenAI takes up to this long to cancel a batch and hand over what it had finished. */
const CANCEL_MS = 600_000;
/** OpenAI's lowest paid tier, for a model whose limit has not been seen. */
const ASSUMED_RPM = 500;
const MARGIN = 1.5;

/** When the calls that are left must be made in real time in order to be done by the deadline. */
export function liveFrom(deadline: { setAt: number; at: number }, callsLeft: number, rpm: number): number {
  const liveMs = (callsLeft / (Number.isFinite(rpm) ? rpm : ASSUMED_RPM)) * 60_000 * MARGIN;
  return Math.floor(deadline.at - liveMs - Math.min(CANCEL_MS, (deadline.at - deadline.setAt) / 4));
}
