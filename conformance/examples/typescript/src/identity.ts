// A party's signing key, and what it signs: HTTP-5 and HTTP-7.

import { createPrivateKey, createPublicKey, sign, type KeyObject } from "node:crypto";
import type { Outgoing } from "./client.js";
import { bytes, record } from "./codec.js";
import { hash } from "./hash.js";

/** The PKCS #8 form of an Ed25519 private key is this prefix and the key (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

const Signed = record({ signature: bytes, message: bytes, payload: bytes });

export class Identity {
  readonly credential: Buffer;

  constructor(private readonly key: KeyObject) {
    this.credential = createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-32);
  }

  static fromBytes(privateKey: Buffer): Identity {
    const key = Buffer.concat([PKCS8_PREFIX, privateKey]);
    return new Identity(createPrivateKey({ key, format: "der", type: "pkcs8" }));
  }

  token(challenge: Buffer): string {
    const signature = sign(null, hash("access", challenge), this.key);
    return [this.credential, challenge, signature].map((part) => part.toString("hex")).join(".");
  }

  signed({ message, payload }: Outgoing): Buffer {
    const signature = sign(null, hash("transaction", message), this.key);
    return Signed.write({ signature, message, payload });
  }
}
