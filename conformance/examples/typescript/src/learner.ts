// What the client asks of its owner's model and data.

import type { Header } from "./records.js";

export interface Update {
  values: Float64Array;
  /** The validation count. It is sent only in a scored round. */
  correct: number;
}

export interface Learner {
  /** Whether each `train` draws new batches. If not, one model always gives the same update. */
  readonly freshBatches: boolean;
  /** The digest of the model as it stands. */
  digest(): Buffer;
  /** CLIENT-2: whether a header with this digest means that model. */
  holds(digest: Buffer): boolean;
  train(round: number): Promise<Update>;
  /** Called for every round, in order from 1. The mean is null if the round was not applied. */
  finish(header: Header, mean: Float64Array | null): Promise<void>;
}
