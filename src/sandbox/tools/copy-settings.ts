// Copies the user's toolchain settings into the sandbox, without their credentials.
import { basename, dirname, join } from "node:path";
import { tryLstat } from "../../base/paths.js";
import { redactText } from "../../base/secrets.js";
import { stripUrlCredentials } from "../../base/urls.js";
import type { FileView } from "../boundary/view.js";
import { matchesKey, withoutRouted } from "./filter.js";
import type { ToolFolders } from "./folders.js";
import { CODECS } from "./formats.js";
import { locationVariables } from "./locations.js";
import type { Toolchain, ToolSettingsFile } from "./model.js";
import { TOOLCHAINS } from "./table.js";
import { readSettingsText, type UserFile, type UserTools } from "./user.js";

export class SettingsCopier {
  /** Variables to add to the command's environment. */
  readonly variables: Record<string, string> = {};
  readonly notes: string[] = [];

  constructor(
    private readonly view: FileView,
    private readonly user: UserTools,
    private readonly folders: ToolFolders,
  ) {}

  copy(): void {
    for (const toolchain of TOOLCHAINS) {
      for (const file of toolchain.settings ?? []) this.#copyFiles(toolchain, file);
      for (const template of toolchain.scrubbed ?? []) this.#scrub(template, stripUrlCredentials);
      for (const template of toolchain.redacted ?? [])
        this.#scrub(template, (text) => redactText(stripUrlCredentials(text), []));
      for (const [template, content] of Object.entries(toolchain.files ?? {}))
        this.#create(this.folders.inside(template), content);
      for (const [template, target] of Object.entries(toolchain.links ?? {})) {
        const place = this.#findFreePath(this.folders.inside(template));
        if (place) this.view.link(place, target);
      }
      this.#setVariables(toolchain);
    }
  }

  #copyFiles(toolchain: Toolchain, file: ToolSettingsFile): void {
    const { write } = CODECS[file.format];
    const forced = { ...file.sets, ...this.#pins(file) };
    const isForced = Object.keys(forced).length > 0;
    const found = this.user.files(toolchain, file);
    if (found.length === 0 && isForced)
      this.#create(this.user.locations.path(file.paths[0] ?? ""), write(forced));

    for (const userFile of found) {
      const { path, tree, wasRead, error, withheld } = userFile;
      const content = write({ ...tree, ...forced });
      const real = this.user.realPath(path);
      if (this.#mayReplace(path)) this.view.replace(real, content);
      // If the tool's folder was relocated inside the sandbox, its settings are written there too.
      const template = file.paths.find((candidate) => this.user.locations.path(candidate) === path);
      const moved = template && this.folders.inside(template);
      if (wasRead || isForced)
        for (const place of new Set([path, moved ?? path])) this.#create(place, content);
      if (["read", "write"].includes(this.view.accessTo(real))) continue; // The run sees the original file.
      this.#showCertificates(userFile, file);
      if (error) this.notes.push(`the settings in ${path} do not apply in the sandbox: ${error}`);
      for (const key of new Set(withheld))
        this.notes.push(`${key} in ${path} seems to hold a secret, so it does not apply in the sandbox`);
    }
  }

  /**
   * Returns the settings that pin a tool's folders. If the policy shows the user's own file, they cannot be
   * added to it, so environment variables are set instead.
   */
  #pins({ pins = {}, paths: [template = ""] }: ToolSettingsFile): Record<string, string> {
    const file = this.user.locations.path(template);
    const entries = Object.entries(pins).flatMap(([key, name]) => {
      const path = this.folders.inside(`{${name}}`);
      if (!path || !file) return [];
      if (this.view.accessTo(this.user.realPath(file)) === "read")
        for (const variable of locationVariables(name)) this.variables[variable] = path;
      return [[key, path]];
    });
    return Object.fromEntries(entries);
  }

  /**
   * Shows the certificate files that a settings file names. The settings file must be trusted, and the named
   * file must contain certificates and no private key, so that this cannot be used to expose a secret.
   */
  #showCertificates({ path, isTrusted, settings }: UserFile, file: ToolSettingsFile): void {
    for (const { key, value } of settings.filter((setting) => matchesKey(file.certificates, setting.key))) {
      const named = this.user.locations.expand(value);
      if (!named || this.view.accessTo(this.user.realPath(named)) === "read") continue;
      const text = isTrusted && this.user.isDirect(named) ? textOf(this.user.realPath(named)) : undefined;
      if (text?.includes("CERTIFICATE-----") && !text.includes("PRIVATE KEY"))
        this.view.grant([named], "read");
      else if (tryLstat(named) && this.view.accessTo(this.user.realPath(named)) !== "write")
        this.notes.push(
          `the file that ${key} names in ${path} is not readable in the sandbox; allow it with --allow-read`,
        );
    }
  }

  /** Shows a cleaned copy in place of each file that matches `template`, if `clean` changes its text. */
  #scrub(template: string, clean: (text: string) => string): void {
    for (const path of this.user.locations.existing(template)) {
      const real = this.user.realPath(path);
      if (!this.#mayReplace(path) || !tryLstat(real)?.isFile()) continue;
      const text = textOf(real);
      const cleaned = clean(text ?? "");
      // A denied file gets an empty copy, because the copy is also visible at its own path, which is not
      // hidden.
      if (cleaned !== text) this.view.replace(real, this.user.context.isDenied(real) ? "" : cleaned);
    }
  }

  /**
   * False for a path behind a link that an agent could have made. With such a link, it could have any file of
   * a toolchain emptied in later runs.
   */
  #mayReplace(path: string): boolean {
    return this.user.isDirect(path) && this.folders.showsUsers(this.user.realPath(path));
  }

  #setVariables(toolchain: Toolchain): void {
    const { environment } = this.user.context;
    for (const [name, value] of Object.entries(toolchain.variables ?? {}))
      if (environment[name] === undefined) this.variables[name] = value;
    const routed = this.user.routed(toolchain);
    const { default: defaults = [], other = [] } = toolchain.registryVariables ?? {};
    for (const name of routed.length > 0 ? [...defaults, ...other] : []) {
      const value = environment[name];
      if (value) this.variables[name] = defaults.includes(name) ? "" : withoutRouted(value, routed);
    }
  }

  #create(path: string | undefined, content: string): void {
    const place = this.#findFreePath(path);
    if (place) this.view.place({ kind: "file", path: place, argument: content }, "private");
  }

  /** Returns the real path at which to create `path`, or undefined if a host file is visible there. */
  #findFreePath(path: string | undefined): string | undefined {
    if (!path || !this.user.isDirect(dirname(path))) return undefined;
    const place = join(this.folders.follow(dirname(path)), basename(path));
    if (!this.folders.isFree(place)) return undefined;
    this.folders.openWayTo(place);
    return place;
  }
}

/** Returns undefined unless the path is a small, readable text file. */
function textOf(real: string): string | undefined {
  try {
    return tryLstat(real)?.isFile() ? readSettingsText(real) : undefined;
  } catch {
    return undefined;
  }
}
