// Starts each part of the page. They redraw in this order.

import { byId } from "./dom.js";
import { followAddress, startFeed } from "./feed.js";
import { startFindings } from "./findings.js";
import { startFlame } from "./flame.js";
import { startHeapMap } from "./heapmap.js";
import { startHistory } from "./history.js";
import { startInspector } from "./inspector.js";
import { startKeys } from "./keys.js";
import { startNotices } from "./notices.js";
import { startOverview } from "./overview.js";
import { switchTheme } from "./palette.js";
import { startPicker } from "./picker.js";
import { changed } from "./state.js";
import { startTables } from "./tables.js";
import { startTimeline } from "./timeline.js";
import { startTransport } from "./transport.js";

startPicker(followAddress);
startNotices();
startOverview();
startHeapMap();
startInspector();
startTimeline();
startHistory();
startTransport();
startFindings();
startFlame();
startTables();
startKeys();
byId("theme").onclick = switchTheme;
addEventListener("resize", () => changed("view"));
new ResizeObserver(() => changed("view")).observe(byId("scrubber"));
startFeed();
