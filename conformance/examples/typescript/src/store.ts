// What a client keeps across a crash: one file, about the attempt that it is in. DUTY-2 and DUTY-3.

import { open, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { bytes, bytes32, list, readWhole, record, u32, type Value } from "./codec.js";
import { Phase } from "./records.js";

const FORMAT = 1;

const Kept = record({
  round: u32,
  /** HASH-3, which names the task, the round, the attempt and the model. */
  context: bytes32,
  seed: bytes32,
  update: bytes,
  correct: u32,
  /** The latest phase in which the client spoke, and what it said there. */
  phase: Phase,
  outbox: list(record({ message: bytes, payload: bytes })),
});
export type Kept = Value<typeof Kept>;

export class Store {
  private readonly file: string;
  private readonly draft: string;

  constructor(private readonly folder: string) {
    this.file = join(folder, "attempt.bin");
    this.draft = join(folder, "attempt.draft");
  }

  async load(): Promise<Kept | undefined> {
    // A crash may have left a draft. Nothing in it was sent, but it holds a seed.
    await rm(this.draft, { force: true });
    const data = await readFile(this.file).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    if (!data) return undefined;
    if (data[0] !== FORMAT) throw new Error(`${this.file} is not in format ${FORMAT}`);
    return readWhole(Kept, data.subarray(1));
  }

  /** After a power cut the file is the old one or the new one, whole. */
  async save(kept: Kept): Promise<void> {
    const draft = await open(this.draft, "w", 0o600);
    await draft.writeFile(Buffer.concat([Buffer.of(FORMAT), Kept.write(kept)]));
    await draft.sync();
    await draft.close();
    await rename(this.draft, this.file);
    await this.syncFolder();
  }

  async erase(): Promise<void> {
    await rm(this.file);
    await this.syncFolder();
  }

  private async syncFolder(): Promise<void> {
    const folder = await open(this.folder);
    await folder.sync();
    await folder.close();
  }
}
