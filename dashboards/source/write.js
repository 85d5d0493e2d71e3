// `npm run dashboards`

import { writeFileSync } from "node:fs";
import { FILES } from "./files.js";

for (const { path, text } of FILES) writeFileSync(path, text);
