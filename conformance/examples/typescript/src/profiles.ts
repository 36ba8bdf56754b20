// How a client makes its mask and escrows it: PAPER-1 to PAPER-3, SUMMED-1 and SUMMED-2.

import type { Config } from "./config.js";
import { add, expand, vectorBytes, type Vector } from "./field.js";
import { keyedHash } from "./hash.js";
import { range } from "./lists.js";
import { shareAt, withheldSets } from "./shamir.js";

/** HASH-4, for one party in one attempt. */
export interface Keys {
  derive(purpose: string, secret: Buffer, index?: number): Buffer;
  /** `derive` from the party's seed. */
  secret(purpose: string, index?: number): Buffer;
}

export interface Profile {
  mask(): Vector;
  commitments(): Buffer[];
  escrow(point: number): Buffer;
}

const SEED_ELEMENTS = 9;

/** PAPER-1: σ. */
export const maskSeed = (keys: Keys): Vector => expand(keys.secret("mask seed"), SEED_ELEMENTS);

function paper(config: Config, keys: Keys): Profile {
  const seed = maskSeed(keys);
  const seedBytes = vectorBytes(seed);
  const coefficients = range(1, config.threshold).map((k) =>
    expand(keys.secret("coefficient", k), SEED_ELEMENTS),
  );
  const mask = () => expand(keys.derive("mask key", seedBytes), config.parameters);
  const escrow = (point: number) => vectorBytes(shareAt(seed, coefficients, point));
  const commitments = () => [
    keyedHash(keys.derive("commitment key", seedBytes), vectorBytes(mask())),
    ...range(1, config.committee_size + 1).map((x) => keys.derive("share hash", escrow(x), x)),
  ];
  return { mask, commitments, escrow };
}

function summed(config: Config, keys: Keys): Profile {
  const sets = withheldSets(config.committee_size, config.threshold).map((points, t) => ({
    points,
    seed: keys.secret("set seed", t),
  }));
  return {
    mask: () =>
      sets.reduce<Vector>(
        (mask, { seed }, t) => add(mask, expand(keys.derive("set key", seed, t), mask.length)),
        new Uint32Array(config.parameters),
      ),
    commitments: () => sets.map(({ seed }, t) => keys.derive("set seed hash", seed, t)),
    escrow: (point) =>
      Buffer.concat(sets.filter(({ points }) => !points.includes(point)).map(({ seed }) => seed)),
  };
}

export const profileOf = (config: Config, keys: Keys): Profile =>
  ({ paper, summed })[config.profile](config, keys);
