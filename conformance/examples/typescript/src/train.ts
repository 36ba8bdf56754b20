// A client that trains on its own data in a deployed task, and prints the final model.

import { toJson } from "./json.js";
import { Ledger } from "./ledger.js";
import { readOptions } from "./options.js";
import { Regression } from "./regression.js";
import { playRounds } from "./rounds.js";
import { takeSeat } from "./seat.js";

try {
  const { url, task, identity, roster, rows, folder, rounds } = readOptions();
  const seat = await takeSeat(new Ledger(url, task, identity), roster);
  const learner = new Regression(rows, seat.config);
  await playRounds(seat, learner, { folder, rounds, willingness: new Map() });
  console.log(toJson({ weights: [...learner.weights], digest: learner.digest() }));
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
