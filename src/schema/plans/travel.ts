import { at, type Body, type Geom, lengthOf } from "./anatomy.js";

/**
 * An upper bound on how far any point of a geom moves in one timestep. A joint that turns by an angle moves a
  * point by at most that angle times the length of the kinematic chain between them, in any pose. Prefix sums
  * from the root of the tree reduce the bound for each geom to a subtraction.
 */
export class Travel {
  /** For each body, the length of the chain from the world to its origin. */
  readonly #chain: Float64Array;
  /** For each body, the total angle that the joints between it and the world turn by. */
  readonly #turn: Float64Array;
  /** For each body, the total translation of those joints, minus each angle times the length of the chain before its joint. */
  readonly #shift: Float64Array;

  constructor(private readonly bodies: readonly Body[]) {
    this.#chain = new Float64Array(bodies.length);
    this.#turn = new Float64Array(bodies.length);
    this.#shift = new Float64Array(bodies.length);
  }

  /** Computes the bounds for a move from `qpos` by `change`, which has the layout of `qvel`. */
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
          own += 2 * offset; // The chain runs to the joint's anchor and back.
        }
      }
      this.#chain[id] = before + own;
      this.#turn[id] = at(this.#turn, parent) + turn;
      this.#shift[id] = at(this.#shift, parent) + slide - turn * before;
    }
  }

  /** Returns the bound for a geom in metres, relative to one of its ancestor bodies. */
  of({ body: { id }, reach }: Geom, carrier: number): number {
    const turn = at(this.#turn, id) - at(this.#turn, carrier);
    return (at(this.#chain, id) + reach) * turn + at(this.#shift, id) - at(this.#shift, carrier);
  }
}
