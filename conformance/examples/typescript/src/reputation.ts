// Reputation, in exact integers scaled by 2³²: REP-1 and REP-2.

import { total } from "./lists.js";
import { Refusal } from "./refusal.js";

const ONE = 1n << 32n;

const min = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/** REP-2. */
function sigmoid(x: bigint): bigint {
  let term = ONE * ONE;
  let exponential = term;
  for (let k = 1n; k <= 128n; k++) {
    term = (term * x) / (k * ONE);
    exponential += term;
  }
  return min((exponential * ONE) / (exponential + ONE * ONE), ONE - 1n);
}

/** REP-1. Nothing is negative, so `bigint` division rounds down. */
export function nextReputations(
  participants: { reputation: number; correct: number }[],
  validationSize: number,
  alpha: bigint,
): number[] {
  const counts = participants.map(({ correct }) => correct);
  if (counts.some((count) => count > validationSize)) {
    throw new Refusal("BAD_COUNT", "a count above the validation size");
  }
  const n = BigInt(participants.length);
  const allCorrect = BigInt(total(counts));
  const base = (n - 1n) * BigInt(validationSize);

  return participants.map(({ reputation, correct }) => {
    const gain = alpha * BigInt(reputation);
    const x =
      n === 1n ? gain / ONE : (gain * (base + n * BigInt(correct) - allCorrect)) / (base * ONE);
    return Number(sigmoid(min(32n * ONE, x)));
  });
}
