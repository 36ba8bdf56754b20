// The client's place in a task, once the task has been checked: STATE-3.

import { readWhole } from "./codec.js";
import { Config, taskId } from "./config.js";
import type { Ledger } from "./ledger.js";
import { parse } from "./messages.js";

export interface Seat {
  ledger: Ledger;
  config: Config;
  index: number;
}

/** `roster` has the credentials with which the client's owner expects the task to be created. */
export async function takeSeat(ledger: Ledger, roster: Buffer[]): Promise<Seat> {
  const stored = await ledger.read("config");
  if (stored.length === 0) throw new Error("the ledger has no such task");
  const config = readWhole(Config, stored);
  if (!taskId(config).equals(ledger.task)) throw new Error("the configuration is not the task's");

  const { kind, fields } = parse(await ledger.read("message/1"));
  if (kind !== "Create" || !Buffer.concat(fields.credentials).equals(Buffer.concat(roster))) {
    throw new Error("the task was created with another roster");
  }

  const party = await ledger.read(`party/${ledger.identity.credential.toString("hex")}`);
  const index = Number.parseInt(party.toString());
  if (!(index < config.weights.length)) throw new Error("this key is not a client's in the task");
  return { ledger, config, index };
}
