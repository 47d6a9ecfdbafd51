// Reads JavaScript skills without running them: a list of jobs on stdin, a list of reports on stdout.
// Node has a parser but shows no syntax tree, so all but the syntax is read by pattern.

import { spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import vm from "node:vm";

/** @typedef {{entry: {file: string}, roots: string[], names: string[]}} Job */
/** @typedef {{file: string, line: number, text: string}} Located */

const LOCAL_IMPORT = /(?:from|import|require)\s*\(?\s*["'](\.\.?\/[^"']+)["']/g;
const VARIABLE = /process\.env(?:\.(\w+)|\[["'`](\w+)["'`]\])(?!\w|\s*=[^=])/g;
const DESTRUCTURED_VARIABLES = /\{([^{}]*)\}\s*=\s*process\.env\b/g;

/** @type {(code: string, index: number) => number} */
const lineAt = (code, index) => code.slice(0, index).split("\n").length;

/** @type {(file: string, code: string) => Located | null} */
function syntaxError(file, code) {
  try {
    vm.compileFunction(code.replace(/^#!/, "//"));
    return null;
  } catch {
    // It may be an ES module instead.
  }
  try {
    new vm.SourceTextModule(code);
    return null;
  } catch (error) {
    // Only the command line tells the line of a fault in a module.
    const { stderr } = spawnSync(process.execPath, ["--input-type=module", "--check"], { input: code });
    return { file, line: Number(/:(\d+)\n/.exec(String(stderr))?.[1] ?? 1), text: String(error) };
  }
}

/**
 * The keys of a destructuring pattern, given the text after its `{`.
 * @type {(text: string) => string[]}
 */
function patternKeys(text) {
  let depth = 0;
  let outermost = "";
  for (const character of text.replace(/(["'`])(?:\\.|(?!\1).)*\1|\/\/.*|\/\*[^]*?\*\//g, "")) {
    if ("([{".includes(character)) depth += 1;
    else if (")]}".includes(character) && --depth < 0) break;
    else if (depth === 0) outermost += character;
  }
  return outermost.split(",").flatMap((part) => /^\s*((?:\.\.\.)?[\p{L}\p{N}_$]+)/u.exec(part)?.[1] ?? []);
}

/** @type {(code: string, name: string) => object | null} */
function signature(code, name) {
  const found = new RegExp(`\\b${name}\\s*(?:[=:]\\s*(?:async\\s*)?(?:function\\s*\\w*\\s*)?)?\\(\\s*\\{`).exec(code);
  if (!found) return null;
  const keys = patternKeys(code.slice(found.index + found[0].length));
  return {
    name,
    line: lineAt(code, found.index),
    parameters: keys.filter((key) => !key.startsWith("...")).map((key) => ({ name: key })),
    takes_any: keys.some((key) => key.startsWith("...")),
  };
}

/** @type {(file: string, code: string) => Located[]} */
function variablesRead(file, code) {
  /** @type {(text: string, index: number) => Located} */
  const located = (text, index) => ({ file, line: lineAt(code, index), text });
  return [
    ...[...code.matchAll(VARIABLE)].map((found) => located(found[1] ?? found[2], found.index)),
    ...[...code.matchAll(DESTRUCTURED_VARIABLES)].flatMap((found) =>
      patternKeys(found[1]).map((name) => located(name, found.index)),
    ),
  ];
}

/** @type {(job: Job) => object} */
function inspect({ entry, roots, names }) {
  const files = [join(roots[0], entry.file)];
  const variables = [];
  const source = readFileSync(files[0], "utf8");
  for (const file of files) {
    const code = readFileSync(file, "utf8");
    const fault = syntaxError(file, code);
    if (fault) return { files, syntax_error: fault };
    variables.push(...variablesRead(file, code));
    for (const [, specifier] of code.matchAll(LOCAL_IMPORT)) {
      const path = join(dirname(file), specifier);
      const found = [path, `${path}.js`].find((form) => statSync(form, { throwIfNoEntry: false })?.isFile());
      if (found?.startsWith(join(roots[0], "/")) && /\.[cm]?js$/.test(found) && !files.includes(found)) files.push(found);
    }
  }
  const identifiers = names.filter((name) => /^\w+$/.test(name));
  // Errs towards yes: a wrong no would keep working code from loading.
  const exportsAnything = /export\s+default|export\s*\*|module\.exports\s*=\s*[^{\s]|\.\.\./.test(source);
  const mentioned = identifiers.length < names.length || new RegExp(`\\b(${identifiers.join("|")})\\b`).test(source);
  return {
    files,
    variables,
    defined: /\bexports?\b/.test(source) && (mentioned || exportsAnything),
    signature: identifiers.map((name) => signature(source, name)).find(Boolean) ?? null,
  };
}

const jobs = /** @type {Job[]} */ (await json(process.stdin));
const reports = jobs.map((job) => {
  try {
    return inspect(job);
  } catch {
    return null;
  }
});
process.stdout.write(JSON.stringify(reports));
