// Who shares with whom: GROUP-1 to GROUP-8.

import { ascending } from "./lists.js";
import { Refusal } from "./refusal.js";

export interface Candidate {
  id: number;
  reputation: number;
  willingness: Map<number, number>;
}

const LEVELS = new Set([0, 1, 2]);

/** GROUP-1. */
const byRank = (a: Candidate, b: Candidate): number => b.reputation - a.reputation || a.id - b.id;

/** GROUP-2. */
const affinity = (a: Candidate, b: Candidate): number =>
  (a.willingness.get(b.id) ?? 0) + (b.willingness.get(a.id) ?? 0);

/** The client outside `group` that suits it best, if any reaches the threshold. */
function bestFor(group: Candidate[], ranked: Set<Candidate>, threshold: number) {
  let best: Candidate | undefined;
  let toBeat = threshold - 1;
  for (const client of ranked) {
    if (group.includes(client)) continue;
    const score = group.reduce((sum, member) => sum + affinity(member, client), 0);
    if (score > toBeat) [best, toBeat] = [client, score];
  }
  return best;
}

export function formGroups(
  clients: Candidate[],
  pairThreshold: number,
  tripleThreshold: number,
): number[][] {
  if (clients.length < 2) throw new Refusal("TOO_FEW_CLIENTS", "fewer than two clients");
  for (const { id, willingness } of clients) {
    if (willingness.has(id) || [...willingness.values()].some((level) => !LEVELS.has(level))) {
      throw new Refusal("BAD_WILLINGNESS", `the row of client ${id}`);
    }
  }

  const ranked = clients.toSorted(byRank);
  const unassigned = new Set(ranked); // A Set keeps its order, so ties go to the first in rank.
  const groups: Candidate[][] = [];

  // GROUP-3 and GROUP-4.
  for (const initiator of ranked) {
    if (!unassigned.has(initiator)) continue;
    const partner = bestFor([initiator], unassigned, pairThreshold);
    if (!partner) continue;
    const third = bestFor([initiator, partner], unassigned, tripleThreshold);
    const group = third ? [initiator, partner, third] : [initiator, partner];
    for (const client of group) unassigned.delete(client);
    groups.push(group);
  }

  // GROUP-5.
  const rest = [...unassigned];
  while (rest.length >= 2) groups.push(rest.splice(0, 3));

  // GROUP-6.
  const [single] = rest;
  if (single) {
    const last = ranked.findLast((client) => client !== single)!;
    const host = groups.find((group) => group.includes(last))!;
    host.push(single);
    if (host.length === 4) groups.push(host.sort(byRank).splice(2));
  }

  // GROUP-7.
  return groups
    .map((group) => group.map((client) => client.id).sort(ascending))
    .sort((a, b) => a[0]! - b[0]!);
}
