// Decides which pairs of geoms must stay apart, and by how much. MuJoCo's own collision filters do not decide
// this, because they are designed for speed and let real parts pass through each other.
import { type Geom, itemAt, type ModelInfo, type RigidBody } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { findNamed, invalidScene, type SceneSettings } from "./options.js";

const PAIRS_MAX = 100_000;
/** Two geoms that are within this many metres of their minimum distance count as having reached it. */
export const RESOLUTION = 0.0001;

export interface GeomPair {
  /** If only one of the two geoms can move, it is this one. */
  readonly first: Geom;
  readonly second: Geom;
  /** The nearest common ancestor of the two bodies. Its motion does not change their distance. */
  readonly ancestor: number;
  /**
   * The smallest allowed distance. It is negative for an expected contact, where the geoms may overlap but
   * not pass through.
   */
  readonly minDistance: number;
  /** True if the clearance setting applies to this pair, even if that setting is 0. */
  readonly needsClearance: boolean;
  /** The indexes of the expected contacts that include this pair. */
  readonly expectedBy: readonly number[];
}

export function choosePairs(
  simulator: Simulator,
  modelInfo: ModelInfo,
  { clearance, expected }: SceneSettings,
): GeomPair[] {
  const { mujoco, model, data } = simulator;
  const { bodies } = modelInfo;
  const filters = readFilters(simulator, modelInfo);
  const sides = expected.contacts.map(({ between }) =>
    between.map((names) => new Set(names.flatMap((name) => geomsNamed(modelInfo, name)))),
  );
  mujoco.mj_kinematics(model, data); // Compute the geoms' positions in the reference pose.

  const pairs: GeomPair[] = [];
  for (const [first, second] of movablePairs(solidGeoms(simulator, modelInfo))) {
    const expectedBy = sides.flatMap(([one, other], index) =>
      (one?.has(first) && other?.has(second)) || (one?.has(second) && other?.has(first)) ? index : [],
    );
    const add = (minDistance: number, needsClearance = false): void => {
      pairs.push({
        first,
        second,
        ancestor: findCommonAncestor(bodies, first.body, second.body),
        minDistance,
        needsClearance,
        expectedBy,
      });
    };
    const areLinks =
      isMountedOn(bodies, first.body, second.body) || isMountedOn(bodies, second.body, first.body);
    // Adjacent links are modelled as overlapping at their joint. Their other geoms can still collide.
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
        `MuJoCo computes no force between ${between.join(" and ")}, so the force limit cannot be checked`,
        "check their contype and conaffinity, or add a <pair>",
      );
  return pairs;
}

/** Returns the geoms that can collide. The others are only visual. */
function solidGeoms({ mujoco, model }: Simulator, { geoms }: ModelInfo): Geom[] {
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

/**
 * Reproduces MuJoCo's filters. `collide` is true if MuJoCo computes contact forces for the two geoms, and
 * `exclude` if the scene excludes their bodies.
 */
function readFilters(
  { mujoco, model }: Simulator,
  { bodies }: ModelInfo,
): Record<"collide" | "exclude", Filter> {
  const paired = new Set(
    Array.from(model.pair_geom1, (one: number, index) => pairKey(one, model.pair_geom2[index])),
  );
  const excluded = new Set(
    Array.from(model.exclude_signature, (both: number) => pairKey(both >>> 16, both & 0xffff)),
  );
  const filtersParents = !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value);
  const isPaired: Filter = (one, other) => paired.has(pairKey(one.id, other.id));
  const exclude: Filter = (one, other) =>
    !isPaired(one, other) && excluded.has(pairKey(one.body.id, other.body.id));
  const isChild: Filter = (one, other) =>
    other.body.weld !== 0 && parentOf(bodies, one.body).weld === other.body.weld;
  const collide: Filter = (one, other) =>
    isPaired(one, other) ||
    (Boolean((one.contype & other.conaffinity) | (other.contype & one.conaffinity)) &&
      !exclude(one, other) &&
      !(filtersParents && (isChild(one, other) || isChild(other, one))));
  return { collide, exclude };
}

/** Returns a key for two ids that does not depend on their order. */
export function pairKey(one: number, other: number): number {
  return Math.min(one, other) * 2 ** 26 + Math.max(one, other);
}

/**
 * Returns the named geom, or the geoms of the named body. A geom takes precedence, because that permits fewer
 * contacts.
 */
function geomsNamed({ geoms, bodies }: ModelInfo, name: string): Geom[] {
  const part = findNamed([...geoms, ...bodies], name, "expected.contacts");
  return geoms.filter((geom) => geom === part || geom.body === part);
}

/** Returns the body on which this body's nearest joint is mounted. */
function parentOf(bodies: readonly RigidBody[], { weld }: RigidBody): RigidBody {
  return itemAt(bodies, itemAt(bodies, weld).parent);
}

/**
 * True if `child` is the next link after `other`. The only static body that counts as a link is the robot's
 * own base, never the world.
 */
function isMountedOn(bodies: readonly RigidBody[], child: RigidBody, other: RigidBody): boolean {
  if (child.tree < 0 || other.id === 0) return false;
  const parent = parentOf(bodies, child);
  return other.tree < 0 ? parent === other : parent.weld === other.weld;
}

/** Finds the nearest common ancestor. It relies on each body's id being greater than its parent's. */
function findCommonAncestor(bodies: readonly RigidBody[], first: RigidBody, second: RigidBody): number {
  let [one, other] = [first.id, second.id];
  while (one !== other) {
    if (one > other) one = itemAt(bodies, one).parent;
    else other = itemAt(bodies, other).parent;
  }
  return one;
}
