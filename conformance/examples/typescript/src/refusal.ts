/** The error codes that a client or a primitive can meet. */
export type Code =
  | "MALFORMED"
  | "UNSUPPORTED_VERSION"
  | "TOO_LARGE"
  | "NOT_IN_FIELD"
  | "NOT_FINITE"
  | "TOO_FEW_CLIENTS"
  | "BAD_WILLINGNESS"
  | "BAD_ENVELOPE"
  | "BAD_KEY"
  | "BAD_CONFIG"
  | "WRONG_MODEL"
  | "BAD_COUNT";

/** A refusal that the protocol calls for. Any other exception is a fault of this program. */
export class Refusal extends Error {
  constructor(
    readonly code: Code,
    detail: string,
  ) {
    super(detail);
  }
}
