// What the client asks of its owner's model and data.

import { isEvaluation } from "./model-digest.js";
import type { Header } from "./records.js";
import { Refusal } from "./refusal.js";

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
  train(round: number): Promise<Update>;
  /** Called for every round, in order from 1. The mean is null if the round was not applied. */
  finish(header: Header, mean: Float64Array | null): Promise<void>;
}

/** CLIENT-2. */
export function checkModel(learner: Learner, { number, model_digest }: Header): void {
  if (model_digest.equals(learner.digest())) return;
  const cause = isEvaluation(model_digest)
    ? "is a federated evaluation, which this client does not support"
    : "names another model";
  throw new Refusal("WRONG_MODEL", `round ${number} ${cause}`);
}
