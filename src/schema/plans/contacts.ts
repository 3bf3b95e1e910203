import type { DoubleBuffer, MjContact } from "@mujoco/mujoco";
import { distanceReading } from "./collision-detector.js";
import { itemAt } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { type GeomPair, pairKey } from "./pairs.js";
import type { LimitReading } from "./types.js";

/** Reads the contacts that MuJoCo's own collision detection has generated. */
export class ContactReader {
  readonly #pairs: ReadonlyMap<number, GeomPair>;
  readonly #wrench: DoubleBuffer;

  constructor(
    private readonly simulator: Simulator,
    pairs: readonly GeomPair[],
    private readonly expectedCount: number,
  ) {
    this.#pairs = new Map(pairs.map((pair) => [pairKey(pair.first.id, pair.second.id), pair]));
    this.#wrench = new simulator.mujoco.DoubleBuffer(6);
  }

  /**
   * Returns the normal force on each expected contact, and the first other contact that exerts a force. A
   * geom with a `margin` is pushed away before it touches, so its distance alone would show no collision.
   */
  read(time: number): { forces: number[]; unexpected: LimitReading | undefined } {
    const { mujoco, model, data } = this.simulator;
    const forces: number[] = Array(this.expectedCount).fill(0);
    let unexpected: LimitReading | undefined;
    this.#forEach((contact, index) => {
      const pair = this.#pairs.get(pairKey(contact.geom1, contact.geom2));
      if (!pair) return;
      mujoco.mj_contactForce(model, data, index, this.#wrench);
      const force: number = Math.abs(this.#wrench.GetView()[0]);
      for (const expected of pair.expectedBy) forces[expected] = itemAt(forces, expected) + force;
      if (pair.expectedBy.length === 0 && force !== 0)
        unexpected ??= distanceReading(pair, time, contact.dist, [...contact.pos]);
    });
    return { forces, unexpected };
  }

  /** Visits each contact. The list and its items are copies on the WASM heap, so each must be deleted. */
  #forEach(visit: (contact: MjContact, index: number) => void): void {
    const { ncon } = this.simulator.data;
    if (ncon === 0) return;
    const contacts = this.simulator.data.contact;
    try {
      for (let index = 0; index < ncon; index++) {
        const contact = contacts.get(index) as MjContact;
        try {
          visit(contact, index);
        } finally {
          contact.delete();
        }
      }
    } finally {
      contacts.delete();
    }
  }
}
