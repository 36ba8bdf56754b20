// The messages and their framing: WIRE-4 and WIRE-5.

import { bytes, bytes32, list, readWhole, record, u8, u32 } from "./codec.js";
import type { Codec, Value } from "./codec.js";
import { checkConfig, Config } from "./config.js";
import { Refusal } from "./refusal.js";

const VERSION = 1;
const MAX_BYTES = 4_194_304;

const ofRound = { task: bytes32, round: u32 };
const ofStep = { ...ofRound, step: u32 };
const ofAttempt = { ...ofRound, attempt: u32 };
const Preference = record({ client: u32, level: u8 });

/** In the order of their kind bytes, from 1. */
const layouts = {
  Create: record({ config: Config, credentials: list(bytes32) }),
  OpenRound: record({ ...ofRound, model_digest: bytes32, invited: list(u32) }),
  Abandon: record(ofRound),
  Resume: record(ofRound),
  Rebind: record({ task: bytes32, serial: u32, party: u32, credential: bytes32 }),
  End: record({ task: bytes32 }),
  Close: record(ofStep),
  Sum: record({ ...ofStep, index: u32 }),
  Advance: record(ofStep),
  ClientJoin: record({ ...ofAttempt, key: bytes32, willingness: list(Preference) }),
  MemberJoin: record({ ...ofAttempt, key: bytes32 }),
  Deal: record({
    ...ofAttempt,
    commitments: list(bytes32),
    to_partners: list(bytes),
    to_members: list(bytes),
  }),
  UploadChunk: record({ ...ofAttempt, index: u32, digest: bytes32 }),
  Upload: record({ ...ofAttempt, manifest: list(bytes32), correct: u32 }),
  Decline: record(ofAttempt),
  Open: record({ ...ofAttempt, to_members: list(bytes) }),
  Recover: record({ ...ofAttempt, to_members: list(bytes) }),
  Verdict: record({ ...ofAttempt, named: list(u32) }),
  ReleaseChunk: record({ ...ofAttempt, index: u32, digest: bytes32 }),
  Release: record({ ...ofAttempt, manifest: list(bytes32) }),
};

export type Kind = keyof typeof layouts;
export type Fields<K extends Kind> = Value<(typeof layouts)[K]>;
export type Message = { [K in Kind]: { kind: K; fields: Fields<K> } }[Kind];

const KINDS = Object.keys(layouts) as Kind[];

export const layoutOf = <K extends Kind>(kind: K) => layouts[kind] as Codec<Fields<K>>;

export function serialize<K extends Kind>(kind: K, fields: Fields<K>): Buffer {
  return Buffer.concat([Buffer.of(VERSION, KINDS.indexOf(kind) + 1), layoutOf(kind).write(fields)]);
}

export function parse(data: Buffer): Message {
  if (data.length > MAX_BYTES) throw new Refusal("TOO_LARGE", `${data.length} bytes`);
  if (data.length < 2) throw new Refusal("MALFORMED", "no version and kind");
  if (data[0] !== VERSION) throw new Refusal("UNSUPPORTED_VERSION", `version ${data[0]}`);
  const kind = KINDS[data.readUInt8(1) - 1];
  if (kind === undefined) throw new Refusal("MALFORMED", `kind ${data[1]}`);

  const message = { kind, fields: readWhole(layoutOf(kind), data.subarray(2)) } as Message;
  if (message.kind === "Create") checkConfig(message.fields.config);
  return message;
}
