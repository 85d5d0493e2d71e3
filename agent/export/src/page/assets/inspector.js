// Beside the map: the frame, the legend and one tile.

import { byId, el, fill, fillIfChanged, swatch } from "./dom.js";
import { RESERVED } from "./folding.js";
import * as format from "./format.js";
import { FREE, KINDS, NOT_KNOWN, UNCOMMITTED } from "./frames.js";
import { OBJECT_STREAMS, chosen, chosenBytes, most, objectsAsOf, objectsIn } from "./objects.js";
import { STREAMS, whyUnavailable } from "./paint.js";
import { css, rampStops, themeVersion } from "./palette.js";
import { whyNoFrames } from "./pause.js";
import { collectionOf, isConcurrent } from "./spans.js";
import { changed, onSession, state } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Space } from "./frames.js" */
/** @import { Session } from "./state.js" */

const { bytes, count, duration, words } = format;

/** @param {Child} left @param {Child} right */
function row(left, right, className = "") {
  return el("div", `row ${className}`, el("span", "clipped", left), el("span", "", right));
}

/** @param {Session} session */
function showFrame(session) {
  const [box, { frame, jvm, skippedFrames }] = [byId("frame"), session];
  if (!frame || whyNoFrames(session)) return void fill(box);
  const collection = collectionOf(session, frame);
  const skipped = jvm.gathering.skipped_frames;
  const raced = frame.raced && el("span", "badge warning", "raced");
  if (raced)
    raced.title = "The JVM changed the heap while it was read, so tiles may mix two states.";
  Object.assign(box.dataset, { id: frame.id, moment: frame.moment });
  const title = frame.moment === "timer" ? "On the timer" : words(frame.moment);
  fill(
    box,
    row(el("b", "", title, " ", raced), format.clock(frame.time, true)),
    collection
      ? row(
          collection.cause ?? collection.name,
          `${collection.kind} ${isConcurrent(jvm) ? "cycle" : "pause"}, ${duration(collection.duration_ns)}`,
          "note",
        )
      : el("p", "note clipped", `Frame ${count(frame.id)}`),
    el(
      "p",
      "note clipped",
      `Gathering: ${duration(frame.probeNs)} pause, ${duration(frame.agentNs)} agent`,
    ),
    skipped > 0 && el("p", "note clipped", `${count(skipped, "frame")} skipped to spare the JVM`),
    skippedFrames > 0 &&
      el("p", "note clipped", `${count(skippedFrames, "frame")} passed over to keep up`),
  );
}

/** @param {Space[]} spaces */
function totalsByKind(spaces) {
  const totals = KINDS.map((name, kind) => ({ name, kind, tiles: 0, room: 0, used: 0 }));
  for (const { kinds, used, tileBytes } of spaces) {
    for (let tile = 0; tile < kinds.length; tile++) {
      const total = totals[kinds.at(tile)];
      total.tiles++;
      total.room += tileBytes;
      total.used += used.at(tile);
    }
  }
  return totals;
}

const shares = el("div", "shares");
const kindRows = KINDS.map((_, kind) => {
  const button = el("button", "kind");
  button.title = "Pick out these tiles";
  button.append(
    el("span", "", swatch(KINDS[kind]), words(KINDS[kind])),
    el("span", "note"),
    el("span"),
  );
  button.onclick = () => {
    state.highlight = state.highlight === kind ? null : kind;
    changed("view");
  };
  return button;
});

/** A kind keeps its row once it has had one, so that the rows hold still. @type {WeakMap<Session, Set<number>>} */
const seenKinds = new WeakMap();

/** @param {Session} session @param {Space[]} heap */
function showKinds(session, heap) {
  const seen = seenKinds.get(session) ?? new Set();
  seenKinds.set(session, seen);
  const totals = totalsByKind(heap);
  for (const { kind, tiles, room, used } of totals) {
    if (tiles > 0 && (kind !== UNCOMMITTED || state.level === RESERVED)) seen.add(kind);
    const [, tilesCell, bytesCell] = kindRows[kind].children;
    fill(tilesCell, count(tiles, "tile"));
    fill(bytesCell, bytes(kind <= FREE ? room : used));
    kindRows[kind].ariaPressed = String(state.highlight === kind);
  }
  const listed = [...totals.slice(FREE + 1), totals[FREE], totals[UNCOMMITTED]].filter((it) =>
    seen.has(it.kind),
  );
  fill(
    shares,
    ...listed
      .filter((it) => it.room > 0)
      .map(({ name, room }) => {
        const part = el("i");
        Object.assign(part.style, { flexGrow: room, background: `var(--${name})` });
        return part;
      }),
  );
  const rows = listed.map(({ kind }) => kindRows[kind]);
  fillIfChanged(
    byId("legend"),
    listed.map(({ kind }) => kind),
    () => [shares, ...rows],
  );
}

/** The two ends of the stream's colours, and what else there is to say. @param {Session} session */
function scaleOf({ frame }) {
  const { stream } = state;
  if (stream === "arrays") return ["only instances", "only arrays", objectsAsOf()];
  if (stream === "objects" || stream === "references")
    return ["a few", count(most(stream)), objectsAsOf()];
  const ends = ["a little", "the whole tile"];
  if (stream === "chosen") return [...ends, chosen().name ?? "", objectsAsOf()];
  if (stream !== "allocation") return ends;
  const isAfter = frame?.moment === "after_collection";
  return [
    ...ends,
    isAfter ? "Sampled in the run-up to this collection" : "Sampled since the latest collection",
  ];
}

/** @param {Space} space @param {number} tile */
function objectRows(space, tile) {
  const tiles = OBJECT_STREAMS.includes(state.stream) ? objectsIn(space) : undefined;
  if (!tiles || !(tile in tiles.objects)) return null;
  return [
    row("Objects", count(tiles.objects[tile])),
    row(
      "Arrays, instances",
      `${bytes(tiles.array_bytes[tile])}, ${bytes(tiles.instance_bytes[tile])}`,
    ),
    row("References into it", count(tiles.references[tile])),
    row(chosen().name, `about ${bytes(chosenBytes(tiles)?.[tile] ?? 0)}`),
  ];
}

/** @param {Session} session */
function showLegend(session) {
  const frame = whyNoFrames(session) ? null : session.frame;
  const heap = frame?.spaces.filter((space) => space.isHeap) ?? [];
  const { meaning, ramp } = STREAMS[state.stream];
  if (heap.length === 0) return fillIfChanged(byId("legend"), null, () => []);
  if (!ramp) return showKinds(session, heap);
  const [least, greatest, ...notes] = scaleOf(session);
  fillIfChanged(byId("legend"), [state.stream, themeVersion, greatest, notes], () => {
    const scale = el("div", "ramp");
    scale.style.background = `linear-gradient(90deg, ${rampStops(ramp).map((it) => css(it))})`;
    return [
      el("h4", "", meaning),
      scale,
      row(least, greatest, "note"),
      el("p", "note", swatch("free"), "None\u2003", swatch("unknown"), "Not known"),
      ...notes.map((it) => it && el("p", "note", it)),
    ];
  });
}

/** @param {Session} session */
function showTile(session) {
  const [box, place] = [byId("tile"), session.hovered ?? session.selected];
  const space = place && session.frame?.spaces[place.space];
  // Read aloud when chosen, and not at each frame.
  box.ariaLive = session.mode === "paused" ? "polite" : "off";
  if (whyNoFrames(session)) return void fill(box);
  if (!place || !space) {
    const hint =
      "Point at a tile to see what it holds and which lines filled it. Click to keep it.";
    return void fill(box, session.frame && el("p", "note", hint));
  }
  const { tile } = place;
  const [kind, used, live] = [
    KINDS[space.kinds.at(tile)],
    space.used.at(tile),
    space.live?.at(tile),
  ];
  const allocated = space.allocated(tile) ? `about ${bytes(space.allocated(tile))}` : "no samples";
  const sites = space.topSites(tile).map((it) => {
    const line = row(
      el("code", "", format.splitPackage(it.caller ?? it.site)[1]),
      bytes(it.bytes),
      "note",
    );
    line.title = `${it.site} allocates ${it.class}`;
    return line;
  });
  const liveText =
    live === undefined ? "unavailable" : live === NOT_KNOWN ? "not known" : bytes(live);
  fill(
    box,
    row(
      el("b", "", `Tile ${count(tile)} of ${space.name}`),
      el("span", "", swatch(kind), words(kind)),
    ),
    row("Used", `${bytes(used)} of ${bytes(space.tileBytes)}`),
    space.isHeap && row("Live", liveText),
    space.isHeap &&
      row("Allocated", whyUnavailable(session, space, "allocation") ? "unavailable" : allocated),
    ...(objectRows(space, tile) ?? sites),
  );
}

export function startInspector() {
  onSession(["frame", "timeline", "jvm"], showFrame);
  onSession(["frame", "view"], showLegend);
  onSession(["frame", "tile", "view"], showTile);
}
