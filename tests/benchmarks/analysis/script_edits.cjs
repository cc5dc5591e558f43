// Edits to a JavaScript or TypeScript package, chosen with TypeScript's own language service.
// node script_edits.cjs <typescript> <source folder> <edits of each kind>, in the package's folder.
const [, , compiler, source, most] = process.argv;
const ts = require(compiler), fs = require("fs"), path = require("path");

const files = ts.sys.readDirectory(path.resolve(source), [".ts", ".js"]).filter((f) => !f.endsWith(".d.ts"));
const read = (file) => fs.readFileSync(file, "utf8");
const options = { allowJs: true, target: "esnext", moduleResolution: ts.ModuleResolutionKind.Node10 };
const service = ts.createLanguageService({
  getScriptFileNames: () => files,
  getScriptVersion: () => "0",
  getScriptSnapshot: (f) => (fs.existsSync(f) ? ts.ScriptSnapshot.fromString(read(f)) : undefined),
  getCurrentDirectory: process.cwd,
  getCompilationSettings: () => ({ ...options, target: ts.ScriptTarget.ESNext }),
  getDefaultLibFileName: ts.getDefaultLibFilePath,
  fileExists: ts.sys.fileExists,
  readFile: ts.sys.readFile,
});
const program = service.getProgram(), checker = program.getTypeChecker();

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647);
const shuffled = (items) => items.map((each) => [random(), each]).sort((a, b) => a[0] - b[0]).map((p) => p[1]);
const fileOf = (node) => node.getSourceFile().fileName;
const isModule = (file) => Boolean(program.getSourceFile(file).externalModuleIndicator);
const isExported = (node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Export;
const isDefault = (node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Default;

// Exports by name, functions and methods with the calls to them from other files, and eager imports.
const exported = [], calls = new Map(), edges = [];
for (const file of files) {
  const visit = (node, isEager) => {
    const declares = ts.isFunctionDeclaration(node) || ts.isClassDeclaration(node) || ts.isVariableDeclaration(node);
    if (declares && isExported(node) && !isDefault(node) && ts.isIdentifier(node.name)) exported.push(node);
    if (ts.isBinaryExpression(node) && /^(module\.)?exports\.\w+$/.test(node.left.getText())) exported.push(node.left);
    if (ts.isShorthandPropertyAssignment(node) && node.parent.parent.left?.getText() === "module.exports") exported.push(node);
    if (ts.isCallExpression(node) && !node.arguments.some(ts.isSpreadElement)) {
      const callee = checker.getResolvedSignature(node)?.declaration;
      if (callee?.body && fileOf(callee) !== file && files.includes(fileOf(callee)))
        calls.set(callee, [...(calls.get(callee) ?? []), node]);
    }
    const isRequire = ts.isCallExpression(node) && node.expression.getText() === "require";
    const isImport = (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) && !/\btype\b/.test(node.getText());
    const literal = isImport ? node.moduleSpecifier : isRequire && isEager && node.arguments[0];
    const target = literal?.text && ts.resolveModuleName(literal.text, file, options, ts.sys).resolvedModule;
    if (target && files.includes(target.resolvedFileName)) edges.push([file, target.resolvedFileName]);
    ts.forEachChild(node, (each) => visit(each, isEager && !ts.isFunctionLike(node)));
  };
  visit(program.getSourceFile(file), true);
}

const spliced = (changes) => {
  const edit = {};
  for (const [file, from, to, text] of changes.sort((a, b) => b[1] - a[1]))
    edit[file] = (edit[file] ?? read(file)).slice(0, from) + text + (edit[file] ?? read(file)).slice(to);
  return edit;
};
const replaced = (node, text) => spliced([[fileOf(node), node.getStart(), node.end, text]]);
const references = (node) => service.getReferencesAtPosition(fileOf(node), node.name.getStart()) ?? [];
const isImported = (node) => references(node).some((r) => r.fileName !== fileOf(node) && edges.some(([a, b]) => a === r.fileName && b === fileOf(node)));
const isPlain = (f) => !f.parameters.some((p) => p.dotDotDotToken) && !/\barguments\b/.test(f.getText()) && f.getChildren().some((c) => c.getText() === "(");
const withParameter = (f, text) => {
  const comma = f.parameters.length && !f.parameters.hasTrailingComma ? ", " : "";
  return isPlain(f) && spliced([[fileOf(f), f.parameters.end, f.parameters.end, comma + text]]);
};
const withoutParameter = (f) =>
  isPlain(f) && f.parameters.length && calls.get(f).some((c) => c.arguments.length === f.parameters.length) &&
  spliced([[fileOf(f), f.parameters.at(-1).pos, f.parameters.end, ""]]);
const renamed = (node) => replaced(node.name, node.name.text + "Two" + (ts.isShorthandPropertyAssignment(node) ? `: ${node.name.text}` : ""));
const deleted = (node) => {
  if (ts.isShorthandPropertyAssignment(node)) return replaced(node, "unrelated: 1");
  return replaced(ts.findAncestor(node, (each) => ts.isSourceFile(each.parent)), "");
};
// By text, of a name that means nothing else: the service misses uses in untyped code.
const everywhere = ({ name }) => {
  const word = new RegExp(`(?<![\\w$/])${name.text}(?![\\w$])`, "g");
  if (!/^\w*[a-z][A-Z_]\w*$/.test(name.text)) return null;
  return Object.fromEntries(files.filter((f) => read(f).match(word)).map((f) => [f, read(f).replace(word, "$&Two")]));
};
const relative = (from, to) => "./" + path.relative(path.dirname(from), to).replace(/\.ts$/, "");
const importing = (file, target) => (isModule(file) ? `import "${target}";` : `require("${target}");`);
const appended = (file, text, more) => ({ [file]: `${read(file)}\n${text}\n`, ...more });
const beside = (file, word) => file.replace(/\.(\w+)$/, `${word}.$1`);
const moved = (file) => {
  const changes = service.getEditsForFileRename(file, beside(file, "Two"), {}, {});
  const edit = spliced(changes.flatMap((c) => c.textChanges.map((t) => [c.fileName, t.span.start, t.span.start + t.span.length, t.newText])));
  return { ...edit, [beside(file, "Two")]: edit[file] ?? read(file), [file]: null };
};
const passedOn = (file) => {
  const target = relative(file, beside(file, "Impl")), more = /export default|as default/.test(read(file)) ? `export { default } from "${target}";` : "";
  return { [beside(file, "Impl")]: read(file), [file]: isModule(file) ? `export * from "${target}";\n${more}` : `module.exports = require("${target}");` };
};
const manifest = JSON.parse(read("package.json"));
const declared = { "package.json": JSON.stringify({ ...manifest, dependencies: { ...manifest.dependencies, "left-pad": "1" } }) };
const READ = "const newSetting = process.env.NEW_SETTING;";

const methods = [...calls.keys()].filter((f) => ts.isMethodDeclaration(f) && ts.isClassLike(f.parent) && ts.isIdentifier(f.name));
const functions = [...calls.keys()].filter((f) => ts.findAncestor(f.parent, ts.isFunctionLike) === undefined && !ts.isClassLike(f.parent));
const imported = [...new Set(edges.map((edge) => edge[1]))];
const oneWay = edges.filter(([a, b]) => a !== b && !edges.some(([c, d]) => c === b && d === a));
const kinds = {
  "rename an export": ["removed", exported, (n) => isImported(n) && references(n).filter((r) => r.isDefinition).length < 2 && renamed(n)],
  "delete an export": ["removed", exported, (n) => isImported(n) && references(n).filter((r) => r.isDefinition).length < 2 && deleted(n)],
  "rename a method": ["removed", methods, renamed],
  "delete a module": ["removed", imported, (file) => ({ [file]: null })],
  "require another argument": ["signature", functions, (f) => withParameter(f, "extraSetting")],
  "the same, of a method": ["signature", methods, (f) => withParameter(f, "extraSetting")],
  "drop a parameter in use": ["signature", functions, withoutParameter],
  "import an undeclared package": ["dependency", imported, (f) => appended(f, importing(f, "left-pad"))],
  "import an importer": ["cycle", oneWay, ([a, b]) => appended(b, importing(b, relative(b, a)))],
  "read an unlisted variable": ["variable", imported, (f) => appended(f, READ)],
  "rename an export everywhere": [null, exported, everywhere],
  "rename a method everywhere": [null, methods, everywhere],
  "delete unused code": [null, exported, (n) => files.flatMap((f) => read(f).split(n.name.text).slice(1)).length === 1 && deleted(n)],
  "move a module, and its imports": [null, imported, moved],
  "move an export, and pass it on": [null, imported, passedOn],
  "add an optional parameter": [null, [...calls.keys()], (f) => withParameter(f, "extraSetting = 1")],
  "reformat a file": [null, imported, (f) => ({ [f]: ts.createPrinter({ removeComments: true }).printFile(program.getSourceFile(f)) })],
  "import a declared package": [null, imported, (f) => appended(f, importing(f, "left-pad"), declared)],
  "import an importer lazily": [null, oneWay, ([a, b]) => appended(b, `const later = () => import("${relative(b, a)}");`)],
  "read a listed variable": [null, imported, (f) => appended(f, READ, { ".env.example": "LISTED=\nNEW_SETTING=\n" })],
};

const result = {};
for (const [kind, [expected, candidates, make]] of Object.entries(kinds)) {
  result[kind] = [expected, []];
  for (const candidate of shuffled(candidates)) {
    const edit = result[kind][1].length < most && make(candidate);
    if (edit) result[kind][1].push(Object.fromEntries(Object.entries(edit).map(([f, text]) => [path.relative(".", f), text])));
  }
}
console.log(JSON.stringify(result));
