import { type Geom, itemAt, type RigidBody, vectorLength } from "./model-info.js";

/**
 * An upper bound on how far any point of a geom moves in one timestep. A joint that turns by an angle moves a
 * point by at most that angle times the length of the kinematic chain between them, in any pose. Prefix sums
 * from the root of the tree reduce the bound for each geom to a subtraction.
 */
export class MotionBound {
  /** For each body, the length of the chain from the world to its origin. */
  readonly #chain: Float64Array;
  /** For each body, the total angle that the joints between it and the world turn by. */
  readonly #turn: Float64Array;
  /**
   * For each body, the total translation of those joints, minus each angle times the length of the chain
   * before its joint.
   */
  readonly #shift: Float64Array;

  constructor(private readonly bodies: readonly RigidBody[]) {
    this.#chain = new Float64Array(bodies.length);
    this.#turn = new Float64Array(bodies.length);
    this.#shift = new Float64Array(bodies.length);
  }

  /** Computes the bounds for a move from `qpos` by `change`, which has the layout of `qvel`. */
  update(qpos: Float64Array, change: Float64Array): void {
    for (const { id, parent, offset, joints } of this.bodies) {
      const before = itemAt(this.#chain, parent) + offset;
      let [own, turn, slide] = [0, 0, 0];
      for (const { type, offset, reference, positionIndex, velocityIndex } of joints) {
        if (type === "slide") {
          const moved = Math.abs(itemAt(change, velocityIndex));
          slide += moved;
          own += Math.abs(itemAt(qpos, positionIndex) - reference) + moved;
        } else if (type === "free") {
          slide += vectorLength(change, velocityIndex);
          turn += vectorLength(change, velocityIndex + 3);
        } else {
          turn +=
            type === "ball" ? vectorLength(change, velocityIndex) : Math.abs(itemAt(change, velocityIndex));
          own += 2 * offset; // The chain runs to the joint's anchor and back.
        }
      }
      this.#chain[id] = before + own;
      this.#turn[id] = itemAt(this.#turn, parent) + turn;
      this.#shift[id] = itemAt(this.#shift, parent) + slide - turn * before;
    }
  }

  /** Returns the bound for a geom in metres, relative to one of its ancestor bodies. */
  forGeom({ body: { id }, boundingRadius }: Geom, ancestor: number): number {
    const turn = itemAt(this.#turn, id) - itemAt(this.#turn, ancestor);
    return (
      (itemAt(this.#chain, id) + boundingRadius) * turn +
      itemAt(this.#shift, id) -
      itemAt(this.#shift, ancestor)
    );
  }
}
