// Threshold sharing: SHAMIR-1 to SHAMIR-3, and the sets of the `summed` profile.

import { add, divide, multiply, reduce, scale, sum, type Vector } from "./field.js";
import { ascending, combinations, range } from "./lists.js";

export interface Share {
  point: number;
  vector: Vector;
}

/** SHAMIR-1, by Horner's rule. */
export function shareAt(secret: Vector, coefficients: Vector[], point: number): Vector {
  return [secret, ...coefficients].reduceRight((value, next) => add(scale(value, point), next));
}

/** At t, the polynomial that is 1 at `one` and 0 at each of `zeros`. */
export function basis(zeros: number[], one: number, t: number): number {
  return zeros.map((j) => divide(reduce(j - t), reduce(j - one))).reduce(multiply, 1);
}

/** SHAMIR-2. */
export function interpolate(shares: Share[], t: number): Vector {
  const points = shares.map((share) => share.point);
  return sum(
    shares.map(({ point, vector }) => {
      const others = points.filter((j) => j !== point);
      return scale(vector, basis(others, point, t));
    }),
  );
}

/** SHAMIR-3. */
export function decodeShares(
  shares: Share[],
  threshold: number,
  quorum: number,
): { secret: Vector; wrong: number[] } | undefined {
  for (const chosen of combinations(shares, threshold)) {
    const wrong = shares
      .filter(({ point, vector }) => interpolate(chosen, point).some((x, k) => x !== vector[k]))
      .map((share) => share.point);
    if (shares.length - wrong.length >= quorum) {
      return { secret: interpolate(chosen, 0), wrong: wrong.sort(ascending) };
    }
  }
  return undefined;
}

/** SUMMED-1. */
export const withheldSets = (committeeSize: number, threshold: number): number[][] =>
  combinations(range(1, committeeSize + 1), threshold - 1);
