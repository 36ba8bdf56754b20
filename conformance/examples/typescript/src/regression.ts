// A learner: linear regression from zero weights, by full-batch gradient descent.

import { createHash } from "node:crypto";
import { updateModel } from "./fixed-point.js";
import { floatBytes } from "./floats.js";
import type { Learner, Update } from "./learner.js";
import { total } from "./lists.js";
import type { Header } from "./records.js";

const LOCAL_RATE = 0.5;

/** How `dppfl coordinator` starts the digest of a round that adds up scores and not updates. */
const EVALUATION = "dppfl-e1";

export class Regression implements Learner {
  readonly freshBatches = false;
  weights: Float64Array;

  /** Each row is an example's inputs, and then its target. */
  constructor(
    private readonly rows: number[][],
    parameters: number,
    private readonly trustsDigests: boolean,
  ) {
    if (rows.some((row) => row.length !== parameters + 1)) {
      throw new Error(`each row of the data needs ${parameters} inputs and a target`);
    }
    this.weights = new Float64Array(parameters);
  }

  digest(): Buffer {
    return createHash("sha256").update(floatBytes(this.weights)).digest();
  }

  holds(digest: Buffer): boolean {
    if (this.trustsDigests) return !digest.toString("latin1").startsWith(EVALUATION);
    return digest.equals(this.digest());
  }

  /** What one step on half the mean squared error subtracts from the weights. */
  async train(): Promise<Update> {
    const { rows, weights } = this;
    const errors = rows.map((row) => weights.reduce((y, w, k) => y + w * row[k]!, -row.at(-1)!));
    const slope = (k: number) => total(rows.map((row, i) => row[k]! * errors[i]!)) / rows.length;
    return { values: weights.map((_, k) => LOCAL_RATE * slope(k)), correct: 0 };
  }

  async finish(header: Header, mean: Float64Array | null): Promise<void> {
    if (!this.holds(header.model_digest)) {
      throw new Error(`round ${header.number} names another model`);
    }
    if (mean) this.weights = updateModel(this.weights, mean, 1);
    console.error(`round ${header.number}: ${header.outcome}`);
  }
}
