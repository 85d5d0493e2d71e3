// Holds the dashboards' files to their source and to Grafana's schema.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { FILES } from "./files.js";

/** Each must be refused, or the check proves nothing. */
const MISTAKES = [
  ['"graphTooltip": 1', '"graphTooltip": 7'],
  ['"schemaVersion": 39,', ""],
  ['"gridPos"', '"gridPosition"'],
  ['"spanNulls"', '"spansNull"'],
  ['"legendFormat"', '"legend"'],
  ['"cellGap": 1', '"cellGap": "1"'],
  ['"showHeader": true', '"showHeader": "yes"'],
  ['"type": "stat"', '"type": "table"'],
  ['"type": "query"', '"type": "question"'],
  ['"placement": "bottom"', '"placement": "below"'],
  ['"format": "heatmap"', '"format": "heat"'],
  ['"unit": "bytes"', '"unit": "byte"'],
];

/** For each text, what TypeScript has against it as a literal of the type `Dashboard`. */
function complaints(texts) {
  const paths = texts.map((_, index) => fileURLToPath(new URL(`${index}.ts`, import.meta.url)));
  const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [] };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) =>
    paths.includes(path)
      ? `export const it: import("./schema.js").Dashboard = ${texts[paths.indexOf(path)]};`
      : ts.sys.readFile(path);
  const program = ts.createProgram(paths, options, host);
  const about = (path) => ts.getPreEmitDiagnostics(program, program.getSourceFile(path));
  return paths.map((path) => ts.formatDiagnostics(about(path), host));
}

const texts = FILES.map(({ text }) => text);
const spoiled = MISTAKES.map(([right, wrong]) =>
  texts.find((text) => text.includes(right)).replace(right, wrong),
);
const found = complaints([...texts, ...spoiled]);

for (const { path, text } of FILES) {
  assert.ok(readFileSync(path, "utf8") === text, `${path} is stale: npm run dashboards`);
  const complaint = found.shift();
  assert.ok(!complaint, `${path} breaks Grafana's schema:\n${complaint}`);
}
for (const [right, wrong] of MISTAKES) {
  assert.ok(found.shift(), `the schema accepts ${wrong} in place of ${right}`);
}
