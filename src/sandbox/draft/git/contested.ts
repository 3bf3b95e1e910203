// A conflict is rarely about one path. A moved file has two, and if only one of them were left alone, the file
// would be lost or doubled.
import type { RawPath } from "../../workspace/raw-paths.js";

/** A file that one side of a merge has moved. */
export type Move = readonly [from: RawPath, to: RawPath];

/** Returns `paths` with every path that moves connect them to. */
export function followMoves(paths: Iterable<RawPath>, moves: readonly Move[]): Set<RawPath> {
  const partners = new Map<RawPath, Move[]>();
  for (const move of moves)
    for (const path of move) partners.set(path, [...(partners.get(path) ?? []), move]);
  const reached = new Set(paths);
  for (const path of reached) for (const partner of partners.get(path)?.flat() ?? []) reached.add(partner);
  return reached;
}

/** The folders above a path in a tree, and the path itself. */
export function stepsTo(name: RawPath): RawPath[] {
  return name.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"));
}
