// Which geoms must stay apart, and by how much. MuJoCo's own filters are made for speed, and let real parts pass
// through each other, so they do not decide this.
import { type Anatomy, at, type Body, type Geom } from "./anatomy.js";
import type { Simulator } from "./mujoco.js";
import { invalidScene, named, type Settings } from "./options.js";

const PAIRS_MAX = 100_000;
/** Metres. Two geoms this near their limit have reached it. */
export const RESOLUTION = 0.0001;

export interface Pair {
  /** The one that can move, if only one can. */
  readonly first: Geom;
  readonly second: Geom;
  /** The nearest body that carries both. Its motion does not change their distance. */
  readonly carrier: number;
  /** The least distance. Negative for an expected contact, which is soft, but must not be passed through. */
  readonly floor: number;
  /** Whether the clearance applies, even if that is 0. */
  readonly isApart: boolean;
  /** The indices of the expected contacts that cover it. */
  readonly expectedBy: readonly number[];
}

export function choosePairs(
  simulator: Simulator,
  anatomy: Anatomy,
  { clearance, expected }: Settings,
): Pair[] {
  const { mujoco, model, data } = simulator;
  const { bodies } = anatomy;
  const filters = readFilters(simulator, anatomy);
  const sides = expected.contacts.map(({ between }) =>
    between.map((names) => new Set(names.flatMap((name) => geomsNamed(anatomy, name)))),
  );
  mujoco.mj_kinematics(model, data); // The reference pose.

  const pairs: Pair[] = [];
  for (const [first, second] of movablePairs(solidGeoms(simulator, anatomy))) {
    const expectedBy = sides.flatMap(([one, other], index) =>
      (one?.has(first) && other?.has(second)) || (one?.has(second) && other?.has(first)) ? index : [],
    );
    const add = (floor: number, isApart = false): void => {
      pairs.push({
        first,
        second,
        carrier: carrierOf(bodies, first.body, second.body),
        floor,
        isApart,
        expectedBy,
      });
    };
    const areLinks =
      isMountedOn(bodies, first.body, second.body) || isMountedOn(bodies, second.body, first.body);
    // Links are drawn overlapping at their joint. Others of their geoms can still fold onto each other.
    const isJoined =
      areLinks && mujoco.mj_geomDistance(model, data, first.id, second.id, 1, null) < RESOLUTION;
    if (filters.exclude(first, second) || (isJoined && !filters.collide(first, second))) continue;
    if (expectedBy.length > 0) add(-(first.halfThickness + second.halfThickness) / 2);
    else if (areLinks || first.body.tree === second.body.tree) add(0);
    else add(clearance, true);
    if (pairs.length > PAIRS_MAX) throw invalidScene(`it has over ${PAIRS_MAX} pairs of geoms to watch`);
  }

  const pressing = pairs.filter(({ first, second }) => filters.collide(first, second));
  for (const [index, { between, force }] of expected.contacts.entries())
    if (force !== undefined && !pressing.some(({ expectedBy }) => expectedBy.includes(index)))
      throw invalidScene(
        `MuJoCo computes no force between ${between.join(" and ")}, so its limit could not hold`,
        "check their contype and conaffinity, or add a <pair>",
      );
  return pairs;
}

/** A geom that can collide with nothing is only for show. */
function solidGeoms({ mujoco, model }: Simulator, { geoms }: Anatomy): Geom[] {
  const paired = new Set<number>([...model.pair_geom1, ...model.pair_geom2]);
  const solids = geoms.filter(({ id, contype, conaffinity }) => contype || conaffinity || paired.has(id));
  const { mjGEOM_HFIELD, mjGEOM_SDF } = mujoco.mjtGeom;
  const odd = solids.find(({ id }) => [mjGEOM_HFIELD.value, mjGEOM_SDF.value].includes(model.geom_type[id]));
  if (odd)
    throw invalidScene(
      `distances to ${odd.name} cannot be measured, since it is a height field or an SDF`,
      "use primitives or convex meshes",
    );
  return solids;
}

function* movablePairs(geoms: readonly Geom[]): Generator<[Geom, Geom]> {
  for (const first of geoms.filter(({ body }) => body.tree >= 0))
    for (const second of geoms)
      if (first.body.weld !== second.body.weld && (second.body.tree < 0 || first.id < second.id))
        yield [first, second];
}

type Filter = (one: Geom, other: Geom) => boolean;

/** `collide` says whether MuJoCo makes the two push on each other. */
function readFilters(
  { mujoco, model }: Simulator,
  { bodies }: Anatomy,
): Record<"collide" | "exclude", Filter> {
  const paired = new Set(
    Array.from(model.pair_geom1, (one: number, index) => keyOf(one, model.pair_geom2[index])),
  );
  const excluded = new Set(
    Array.from(model.exclude_signature, (both: number) => keyOf(both >>> 16, both & 0xffff)),
  );
  const filtersParents = !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value);
  const isPaired: Filter = (one, other) => paired.has(keyOf(one.id, other.id));
  const exclude: Filter = (one, other) =>
    !isPaired(one, other) && excluded.has(keyOf(one.body.id, other.body.id));
  const isChild: Filter = (one, other) =>
    other.body.weld !== 0 && parentOf(bodies, one.body).weld === other.body.weld;
  const collide: Filter = (one, other) =>
    isPaired(one, other) ||
    (Boolean((one.contype & other.conaffinity) | (other.contype & one.conaffinity)) &&
      !exclude(one, other) &&
      !(filtersParents && (isChild(one, other) || isChild(other, one))));
  return { collide, exclude };
}

/** The same for either order. */
export function keyOf(one: number, other: number): number {
  return Math.min(one, other) * 2 ** 26 + Math.max(one, other);
}

/** A geom's name wins, since it expects less. */
function geomsNamed({ geoms, bodies }: Anatomy, name: string): Geom[] {
  const part = named([...geoms, ...bodies], name, "expected.contacts");
  return geoms.filter((geom) => geom === part || geom.body === part);
}

/** The body on which this one's nearest joint sits. */
function parentOf(bodies: readonly Body[], { weld }: Body): Body {
  return at(bodies, at(bodies, weld).parent);
}

/** Of all that stands still, only the robot's own base is a link. The world never is. */
function isMountedOn(bodies: readonly Body[], child: Body, other: Body): boolean {
  if (child.tree < 0 || other.id === 0) return false;
  const parent = parentOf(bodies, child);
  return other.tree < 0 ? parent === other : parent.weld === other.weld;
}

/** A body's id is greater than its parent's. */
function carrierOf(bodies: readonly Body[], first: Body, second: Body): number {
  let [one, other] = [first.id, second.id];
  while (one !== other) {
    if (one > other) one = at(bodies, one).parent;
    else other = at(bodies, other).parent;
  }
  return one;
}
