// Runs one piece of a promptfoo config's JavaScript for promptfoo_adapter.py. `trueloop import` wrote both.
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

async function exported(reference) {
  const [, file, name] = reference.match(/^file:\/\/(.+?\.[cm]?[jt]s)(?::([\w.]+))?$/);
  const module = await import(pathToFileURL(path.resolve(file)));
  const main = module.default?.default ?? module.default;
  if (!name) return main;
  const within = (holder) => name.split(".").reduce((part, key) => part?.[key], holder);
  return within(module) ?? within(main);
}

// One line is an expression, perhaps after some declarations. Several are the body of a function.
function inline(names, code) {
  const line = code.trim().replace(/;+$/, "");
  if (code.includes("\n")) return new Function(...names, code);
  if (!/^(const|let|var)\s/.test(line)) return new Function(...names, `return ${line}`);
  return new Function(...names, `return eval(${JSON.stringify(line)})`);
}

async function load(role, code) {
  if (role === "provider") {
    const Provider = await exported(code);
    return (prompt, options, context) => new Provider(options).callApi(prompt, context, {});
  }
  if (code.startsWith("file://")) return exported(code);
  if (role !== "response") return inline(["output", "context"], role === "assertion" ? code.trimEnd() : code);
  return (...given) => {
    const value = new Function("json", "text", "context", `return (${code.trim()})`)(...given);
    return typeof value === "function" ? value(...given) : value;
  };
}

async function main() {
  const request = JSON.parse(fs.readFileSync(0, "utf8"));
  const run = await load(request.role, request.code);
  let answer;
  try {
    answer = { value: (await run(...request.arguments)) ?? null };
  } catch (error) {
    answer = { thrown: String(error?.message ?? error) };
  }
  fs.writeFileSync(process.argv[2], JSON.stringify(answer));
  process.exit(0);
}

main();
