// Every use of BLAKE3: HASH-1 to HASH-5.

import { blake3 } from "@noble/hashes/blake3.js";
import { bytes, u32 } from "./codec.js";

/** HASH-1. L(x) is the wire form of `bytes`. */
export function hash(purpose: string, ...fields: (Buffer | number)[]): Buffer {
  const parts = [Buffer.from(`dppfl/1/${purpose}`), ...fields].map((field) =>
    bytes.write(typeof field === "number" ? u32.write(field) : field),
  );
  return Buffer.from(blake3(Buffer.concat(parts)));
}

export const keyedHash = (key: Buffer, data: Buffer): Buffer => Buffer.from(blake3(data, { key }));

/** HASH-3. */
export const contextOf = (task: Buffer, round: number, attempt: number, model: Buffer): Buffer =>
  hash("context", task, round, attempt, model);

/** HASH-4. */
export const derive = (
  purpose: string,
  secret: Buffer,
  context: Buffer,
  party: number,
  index = 0,
): Buffer => hash(purpose, secret, context, party, index);

/** HASH-5. */
export const chunkDigest = (payload: Buffer): Buffer => keyedHash(hash("chunk"), payload);
