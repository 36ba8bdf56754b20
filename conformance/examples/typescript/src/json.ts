// The JSON spelling of values in the adapter protocol and the live protocol.

import { parseVector, vectorBytes, type Vector } from "./field.js";
import { floatBytes, parseFloats } from "./floats.js";

/** A JSON object of a request. The suite sends only well-formed ones, so nothing is checked. */
export class Input {
  constructor(private readonly fields: Record<string, unknown>) {}

  // Arrow functions, so that an operation can destructure the readers that it needs.
  get = <T>(name: string): T => this.fields[name] as T;
  integer = (name: string): number => this.get(name);
  text = (name: string): string => this.get(name);
  bytes = (name: string): Buffer => fromHex(this.get(name));
  vector = (name: string): Vector => parseVector(this.bytes(name));
  vectors = (name: string): Vector[] => this.get<string[]>(name).map(fromHex).map(parseVector);
  float = (name: string): number => this.bytes(name).readDoubleLE();
  floats = (name: string): Float64Array => parseFloats(this.bytes(name));
  record = (name: string): Input => new Input(this.get(name));
  records = (name: string): Input[] =>
    this.get<Record<string, unknown>[]>(name).map((fields) => new Input(fields));
  row = (name: string): Map<number, number> => {
    const entries = Object.entries(this.get<Record<string, number>>(name));
    return new Map(entries.map(([id, level]) => [Number(id), level]));
  };
}

export const fromHex = (hex: string): Buffer => Buffer.from(hex, "hex");

/** Bytes, vectors and floats become hex. */
function spell(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString("hex");
  if (value instanceof Uint32Array) return spell(vectorBytes(value));
  if (value instanceof Float64Array) return spell(floatBytes(value));
  if (typeof value === "bigint") return Number(value);
  if (Array.isArray(value)) return value.map(spell);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, spell(field)]));
}

export const toJson = (response: object): string => JSON.stringify(spell(response));
