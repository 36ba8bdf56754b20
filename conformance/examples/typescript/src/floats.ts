// Real vectors as bytes: little-endian float64s.

import { chunksOf } from "./lists.js";

export function floatBytes(values: Float64Array): Buffer {
  const data = Buffer.alloc(8 * values.length);
  values.forEach((value, k) => data.writeDoubleLE(value, 8 * k));
  return data;
}

export const parseFloats = (data: Buffer): Float64Array =>
  Float64Array.from(chunksOf(data, 8), (value) => value.readDoubleLE());
