// Describes the documented part of each library entry, one line for each name with its type.
import { join } from "node:path";
import { API, ModuleKind, SignatureKind, SymbolFlags } from "typescript/sync";

/**
 * `entries` maps an entry, such as `lorica/memory`, to its declaration file under `root`. A type that the
 * package exports goes by its name. Any other of Lorica's types is `object`, and its members are listed under
 * the path that leads to them, so renaming an internal type changes no line.
 */
export function librarySurface(root: string, entries: [string, string][], isShown: (entry, name) => boolean) {
  const api = new API({ cwd: root });
  try {
    const files = entries.map(([, file]) => join(root, file));
    const program = api.createProgram(files, { module: ModuleKind.NodeNext, types: ["node"], strict: true });
    const { checker } = program.getProject();
    const exported = entries.flatMap(([entry], index) =>
      checker
        .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(files[index])))
        .map((alias) => ({
          entry,
          name: alias.name,
          symbol: alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias,
        })),
    );
    const namedTypes = new Map(
      exported
        .filter(({ symbol }) => symbol.flags & SymbolFlags.Type)
        .map(({ name, symbol }) => [checker.getDeclaredTypeOfSymbol(symbol).id, name]),
    );
    const isOwn = (symbol) => symbol?.declarations.some(({ path }) => path.startsWith(join(root, "dist")));
    const lines = new Set<string>();

    for (const entry of entries.map(([name]) => name)) {
      const listed = new Set();

      const describe = (type, path: string, open: number[]): string => {
        const name = namedTypes.get(type.id);
        if (!name) return open.includes(type.id) ? "recursive" : expand(type, path, [...open, type.id]);
        if (!listed.has(name)) {
          listed.add(name);
          const shape = expand(type, name, []);
          lines.add(shape === "object" ? `${entry} type ${name}` : `${entry} type ${name} = ${shape}`);
        }
        return name;
      };

      const expand = (type, path: string, open: number[]): string => {
        if (path.endsWith("Error.code")) return "an error code"; // Each has a line of its own.
        if (type.isUnionType()) {
          const parts = new Set(type.getTypes().map((part) => describe(part, path, open)));
          if (parts.has("true") && parts.delete("false") && parts.delete("true")) parts.add("boolean");
          return [...parts].sort().join(" | ");
        }
        const [signature] = checker.getSignaturesOfType(type, SignatureKind.Call);
        if (signature) {
          const parameters = signature
            .getParameters()
            .map((each, index) => describe(checker.getTypeOfSymbol(each), `${path}(${index})`, open));
          return `(${parameters.join(", ")}) => ${describe(signature.getReturnType(), `${path}()`, open)}`;
        }
        const members = checker.getPropertiesOfType(type).filter(isOwn);
        for (const member of members.filter(({ name }) => isShown(entry, name))) {
          const at = `${path}.${member.name}`;
          const mark = member.flags & SymbolFlags.Optional ? "?" : "";
          lines.add(`${entry} ${at}${mark}: ${describe(checker.getTypeOfSymbol(member), at, open)}`);
        }
        if (members.length > 0 || isOwn(type.getSymbol())) return "object";
        const parameters = type.isTypeReference() ? checker.getTypeArguments(type) : [];
        if (parameters.length === 0) return checker.typeToString(type);
        return `${type.getSymbol()?.name ?? "Tuple"}<${parameters.map((each) => describe(each, path, open)).join(", ")}>`;
      };

      for (const { name, symbol } of exported.filter(
        (each) => each.entry === entry && isShown(entry, each.name),
      )) {
        if (symbol.flags & SymbolFlags.Type) describe(checker.getDeclaredTypeOfSymbol(symbol), name, []);
        if (symbol.flags & SymbolFlags.Class) lines.add(`${entry} class ${name}`);
        else if (symbol.flags & SymbolFlags.Value)
          lines.add(`${entry} ${name}: ${describe(checker.getTypeOfSymbol(symbol), name, [])}`);
      }
    }
    return [...lines].sort();
  } finally {
    api.close();
  }
}
