import { at, type Body, type Geom, lengthOf } from "./anatomy.js";

/**
 * A bound on how far any point of a geom moves in one timestep. A joint that turns by an angle moves a point by at
 * most that angle times the length of the chain between them, however the chain is folded. Sums from the root of
 * the tree down make that a subtraction for each geom.
 */
export class Travel {
  /** By body: the length of the chain from the world to its origin. */
  readonly #chain: Float64Array;
  /** By body: the sum of the angles of the joints that carry it. */
  readonly #turn: Float64Array;
  /** By body: the sum of their slides, less each angle times the chain before its joint. */
  readonly #shift: Float64Array;

  constructor(private readonly bodies: readonly Body[]) {
    this.#chain = new Float64Array(bodies.length);
    this.#turn = new Float64Array(bodies.length);
    this.#shift = new Float64Array(bodies.length);
  }

  /** For the move from `qpos` by `change`, which is laid out as `qvel` is. */
  update(qpos: Float64Array, change: Float64Array): void {
    for (const { id, parent, offset, joints } of this.bodies) {
      const before = at(this.#chain, parent) + offset;
      let [own, turn, slide] = [0, 0, 0];
      for (const { type, offset, reference, positionAt, velocityAt } of joints) {
        if (type === "slide") {
          const moved = Math.abs(at(change, velocityAt));
          slide += moved;
          own += Math.abs(at(qpos, positionAt) - reference) + moved;
        } else if (type === "free") {
          slide += lengthOf(change, velocityAt);
          turn += lengthOf(change, velocityAt + 3);
        } else {
          turn += type === "ball" ? lengthOf(change, velocityAt) : Math.abs(at(change, velocityAt));
          own += 2 * offset; // Out to its anchor, and back.
        }
      }
      this.#chain[id] = before + own;
      this.#turn[id] = at(this.#turn, parent) + turn;
      this.#shift[id] = at(this.#shift, parent) + slide - turn * before;
    }
  }

  /** In metres, as seen from a body that carries it. */
  of({ body: { id }, reach }: Geom, carrier: number): number {
    const turn = at(this.#turn, id) - at(this.#turn, carrier);
    return (at(this.#chain, id) + reach) * turn + at(this.#shift, id) - at(this.#shift, carrier);
  }
}
