// One task on a service, by its state keys: STATE-1, HTTP-8 to HTTP-10, and HTTP-15.

import type { Outgoing } from "./client.js";
import { readWhole, type Codec } from "./codec.js";
import type { Identity } from "./identity.js";
import { Service } from "./service.js";

const WAIT_MS = 30_000;

/** Refusals that say only that the round has moved on, or that the slot is taken. */
const TOO_LATE = ["WRONG_ROUND", "WRONG_ATTEMPT", "WRONG_PHASE", "PHASE_CLOSED", "CONFLICT"];

/** A key is given without its `v1/TASK/`. */
export class Ledger {
  private readonly service: Service;
  private readonly id: string;
  private height = 0n;

  constructor(
    url: string,
    readonly task: Buffer,
    readonly identity: Identity,
  ) {
    this.service = new Service(url, identity);
    this.id = task.toString("hex");
  }

  /** The key's value, which is empty if it has none. Reads must not overlap. */
  async read(key: string): Promise<Buffer> {
    const { headers, body } = await this.service.call(`state/v1/${this.id}/${key}`);
    const height = BigInt(headers.get("DPPFL-Height") ?? -1);
    if (height < this.height) throw new Error("the ledger has been rolled back or replaced");
    this.height = height;
    return body;
  }

  /** The record under `key` now, and again whenever it may have changed. */
  async *watch<T>(key: string, codec: Codec<T>): AsyncGenerator<T, never> {
    for (;;) {
      const value = readWhole(codec, await this.read(key));
      const after = this.height; // Before the caller reads on, or a change could be missed.
      yield value;
      await this.service.call(`changes?key=v1/${this.id}/${key}&after=${after}&wait=${WAIT_MS}`);
    }
  }

  /** Submits each in turn, until one comes too late. */
  async submit(outbox: Outgoing[]): Promise<void> {
    for (const outgoing of outbox) {
      const signed = this.identity.signed(outgoing);
      const { status, body } = await this.service.call(`tasks/${this.id}/transactions`, signed);
      if (status !== 409) continue;
      const { code, detail } = JSON.parse(body.toString());
      if (TOO_LATE.includes(code)) return;
      throw new Error(`the contract refused with ${code}: ${detail}`);
    }
  }
}
