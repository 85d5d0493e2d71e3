// Each dashboard's file, and the text that belongs in it.

import agent from "./agent.js";
import fleet from "./fleet.js";
import jvm from "./jvm.js";
import sites from "./sites.js";

export const FILES = Object.entries({ agent, fleet, jvm, sites }).map(([name, board]) => ({
  path: new URL(`../${name}.json`, import.meta.url),
  text: `${JSON.stringify(board, null, 2)}\n`,
}));
