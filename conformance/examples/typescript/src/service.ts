// Requests to a service, each repeated until its outcome is known: HTTP-4, HTTP-5, HTTP-13 to 15.

import { setTimeout as sleep } from "node:timers/promises";
import type { Identity } from "./identity.js";
import { fromHex } from "./json.js";

const ANSWER_MS = 120_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2_000;
const PATIENCE_MS = 3_600_000;
const MOST_RENEWALS = 10;

export interface Answer {
  status: number;
  headers: Headers;
  body: Buffer;
}

export class Service {
  private token?: string;

  constructor(
    private readonly baseUrl: string,
    private readonly identity: Identity,
  ) {}

  /** A GET, or with a body a POST. The answer is a success, or the contract's refusal. */
  async call(path: string, body?: Buffer): Promise<Answer> {
    for (let renewals = 0; ; renewals++) {
      this.token ??= await this.newToken();
      const answer = await this.untilKnown(path, {
        method: body ? "POST" : "GET",
        headers: {
          Authorization: `Bearer ${this.token}`,
          ...(body && { "Content-Type": "application/octet-stream" }),
        },
        body: body && new Uint8Array(body),
      });
      if (answer.status !== 401 || renewals === MOST_RENEWALS) return accepted(path, answer);
      this.token = undefined;
    }
  }

  private async newToken(): Promise<string> {
    const { body } = accepted("ledger", await this.untilKnown("ledger", {}));
    return this.identity.token(fromHex(JSON.parse(body.toString()).challenge));
  }

  /** HTTP-14. */
  private async untilKnown(path: string, request: RequestInit): Promise<Answer> {
    const url = new URL(`${this.baseUrl}/v1/${path}`);
    const deadline = performance.now() + PATIENCE_MS;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      let trouble: string;
      let retryAfter = 0;
      try {
        const answer = await exchange(url, request);
        const { status } = answer;
        if (status < 500 && status !== 408 && status !== 429) return answer;
        trouble = `status ${status}`;
        retryAfter = 1000 * (Number(answer.headers.get("Retry-After")) || 0);
      } catch (error) {
        trouble = String((error as Error).cause ?? error);
      }
      const delay = Math.max(pause, retryAfter);
      if (performance.now() + delay > deadline) throw new Error(`gave up on ${url}: ${trouble}`);
      console.error(`${url}: ${trouble}; trying again`);
      await sleep(delay);
    }
  }
}

async function exchange(url: URL, request: RequestInit): Promise<Answer> {
  const signal = AbortSignal.timeout(ANSWER_MS);
  const response = await fetch(url, { ...request, redirect: "manual", signal });
  const { status, headers } = response;
  return { status, headers, body: Buffer.from(await response.arrayBuffer()) };
}

function accepted(path: string, answer: Answer): Answer {
  if (answer.status < 300 || answer.status === 409) return answer;
  throw new Error(`/v1/${path} got status ${answer.status}: ${answer.body.subarray(0, 300)}`);
}
