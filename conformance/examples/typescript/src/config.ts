// A task's configuration: CONFIG-1 to CONFIG-4.

import { bytes32, enumeration, list, record, text, u8, u32, u64, type Value } from "./codec.js";
import { HALF } from "./field.js";
import { hash } from "./hash.js";
import { Refusal } from "./refusal.js";

export const Config = record({
  name: text,
  suite: u8,
  profile: enumeration(["paper", "summed"]),
  parameters: u32,
  chunk_size: u32,
  initial_model_digest: bytes32,
  weights: list(u32),
  max_participants: u32,
  min_included: u32,
  committee_size: u32,
  threshold: u32,
  min_members: u32,
  fraction_bits: u32,
  bound: u32,
  pair_threshold: u32,
  triple_threshold: u32,
  reputation_alpha: u64,
  reputation_interval: u32,
  validation_size: u32,
  max_attempts: u32,
  max_failed_rounds: u32,
});
export type Config = Value<typeof Config>;

/** HASH-2. */
export const taskId = (config: Config): Buffer => hash("task", Config.write(config));

/** CONFIG-1. */
export const coordinator = (config: Config): number =>
  config.weights.length + config.committee_size;
export const operator = (config: Config): number => coordinator(config) + 1;
export const pointOf = (config: Config, member: number): number =>
  member - config.weights.length + 1;

/** CONFIG-4. */
export function quorum({ profile, committee_size, threshold }: Config): number {
  return profile === "paper"
    ? Math.max(threshold, Math.floor(committee_size / 2) + 1)
    : Math.ceil((committee_size + threshold) / 2);
}

/** WIRE-7. */
export const chunkCount = (config: Config): number =>
  Math.ceil(config.parameters / config.chunk_size);

/** REP-3. */
export const isScored = (config: Config, round: number): boolean =>
  config.reputation_interval !== 0 && round % config.reputation_interval === 0;

function within(setting: string, value: number | bigint, low: number, high = Infinity): void {
  if (value < low || value > high) {
    throw new Refusal("BAD_CONFIG", `${setting} is ${value}, outside ${low} to ${high}`);
  }
}

/** CONFIG-2 and CONFIG-3. */
export function checkConfig(config: Config): void {
  const { max_participants, committee_size } = config;
  const largestCommittee =
    config.profile === "paper" ? Math.min(16, Math.floor(100_000 / max_participants) + 1) : 7;

  within("the length of name", Buffer.byteLength(config.name), 1, 256);
  within("suite", config.suite, 1, 1);
  within("parameters", config.parameters, 1, 2 ** 30);
  within("chunk_size", config.chunk_size, Math.ceil(config.parameters / 4096), 262_144);
  within("the number of weights", config.weights.length, 2, 20_000);
  for (const weight of config.weights) within("a weight", weight, 1);
  within("max_participants", max_participants, 2, config.weights.length);
  within("min_included", config.min_included, 2, max_participants);
  within("committee_size", committee_size, 1, largestCommittee);
  within("threshold", config.threshold, 1, committee_size);
  within("min_members", config.min_members, quorum(config), committee_size);
  within("fraction_bits", config.fraction_bits, 0, 63);
  within("bound", config.bound, 1, Math.floor(HALF / max_participants));
  within("pair_threshold", config.pair_threshold, 0, 5);
  within("triple_threshold", config.triple_threshold, 0, 9);
  within("reputation_alpha", config.reputation_alpha, 0, 2 ** 40);
  within("validation_size", config.validation_size, config.reputation_interval === 0 ? 0 : 1);
  within("max_attempts", config.max_attempts, 1, 16);
  within("max_failed_rounds", config.max_failed_rounds, 1);
}
