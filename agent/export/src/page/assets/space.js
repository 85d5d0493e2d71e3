// One space of the map: its heading, its tiles, and choosing among them.

import { el, fill, pen } from "./dom.js";
import { USED } from "./folding.js";
import { bytes, count, sentence } from "./format.js";
import { painter } from "./paint.js";
import { css } from "./palette.js";
import { changed, state } from "./state.js";

/** @import { Space } from "./frames.js" */

/** In CSS pixels. Smaller cells are plain squares. */
const LEAST_DRAWN_CELL = 10;

export class SpaceView {
  heading = el("h3");
  canvas = el("canvas");
  marker = el("i", "marker");
  element = el("div", "space", this.heading, el("div", "", this.canvas, this.marker));
  /** @type {Int32Array} */
  tiles = new Int32Array();
  /** In the screen's own pixels. */
  cell = 1;
  columns = 1;

  /** @param {number} index */
  constructor(index) {
    this.index = index;
    const { canvas } = this;
    Object.assign(canvas, { tabIndex: 0, role: "application" });
    canvas.onpointermove = (event) => this.#choose("hovered", this.#placeAt(event));
    canvas.onpointerleave = () => this.#choose("hovered", -1);
    canvas.onclick = (event) => this.#choose("selected", this.#placeAt(event));
    canvas.onfocus = () => this.#selectedPlace() < 0 && this.#choose("selected", 0);
    canvas.onkeydown = (event) => this.#move(event);
  }

  /** @param {MouseEvent} event */
  #placeAt({ offsetX, offsetY }) {
    const [column, row] = [offsetX, offsetY].map((it) =>
      Math.floor((it * devicePixelRatio) / this.cell),
    );
    return row * this.columns + Math.min(column, this.columns - 1);
  }

  #selectedPlace() {
    const selected = state.session?.selected;
    return selected?.space === this.index ? this.tiles.indexOf(selected.tile) : -1;
  }

  /** @param {"hovered" | "selected"} how @param {number} place */
  #choose(how, place) {
    const tile = this.tiles[place];
    if (state.session) state.session[how] = tile === undefined ? null : { space: this.index, tile };
    changed("tile");
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const [at, last, { columns }] = [this.#selectedPlace(), this.tiles.length - 1, this];
    const to = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at - columns,
      ArrowDown: at + columns,
      Home: 0,
      End: last,
    }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    this.#choose("hovered", -1);
    this.#choose("selected", Math.max(0, Math.min(last, to)));
  }

  /** @param {Space} space @param {Int32Array} tiles @param {number} cell @param {number} width */
  draw(space, tiles, cell, width) {
    const { canvas } = this;
    Object.assign(this, { tiles, cell, columns: Math.max(1, Math.floor(width / cell)) });
    canvas.width = this.columns * cell;
    canvas.height = Math.max(1, Math.ceil(tiles.length / this.columns) * cell);
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    canvas.ariaLabel = `${space.name}. The arrow keys move among its tiles.`;
    if (cell >= LEAST_DRAWN_CELL * devicePixelRatio) this.#drawShapes(space);
    else this.#drawPixels(space);
  }

  /** @param {Space} space @param {string | null} whyBlank */
  describe(space, whyBlank) {
    const folded = space.kinds.length - this.tiles.length;
    const facts = [`${bytes(space.used.sum)} used`];
    if (space.isHeap)
      facts.push(`${count(space.kinds.length, "tile")} of ${bytes(space.tileBytes)}`);
    const never = state.level === USED ? "never used" : "uncommitted";
    if (space.isHeap && folded > 0) facts.push(`${count(folded)} ${never} left out`);
    if (whyBlank) facts.push(whyBlank);
    const raced = space.raced && el("span", "warning", "raced · ");
    fill(this.heading, sentence(space.name), el("span", "note", raced, facts.join(" · ")));
    this.heading.title = [space.name, ...facts].join(" · ");
  }

  /** Large tiles fill up like glasses. @param {Space} space */
  #drawShapes(space) {
    const [context, paint, { cell, columns }] = [pen(this.canvas), painter(space), this];
    const side = cell - Math.max(1, Math.round(cell / 11));
    this.tiles.forEach((tile, place) => {
      const [x, y] = [(place % columns) * cell, Math.floor(place / columns) * cell];
      const used = space.used.at(tile);
      const isPartial = state.stream === "kind" && used > 0 && used < space.tileBytes;
      context.beginPath();
      context.roundRect(x, y, side, side, cell / 7);
      context.fillStyle = css(isPartial ? paint(tile, 0) : paint(tile));
      context.fill();
      if (!isPartial) return;
      const level = Math.max(1, Math.round((side * used) / space.tileBytes));
      const top = level > side - cell / 7 ? cell / 7 : 0;
      context.beginPath();
      context.roundRect(x, y + side - level, side, level, [top, top, cell / 7, cell / 7]);
      context.fillStyle = css(paint(tile, space.tileBytes));
      context.fill();
    });
  }

  /** @param {Space} space */
  #drawPixels(space) {
    const [paint, { cell, columns, tiles }, { width, height }] = [
      painter(space),
      this,
      this.canvas,
    ];
    const image = new ImageData(width, height);
    const pixels = new Int32Array(image.data.buffer);
    const side = cell > 3 ? cell - 1 : cell;
    for (let first = 0, top = 0; first < tiles.length; first += columns, top += cell * width) {
      for (let column = 0; column < columns && first + column < tiles.length; column++) {
        const colour = paint(tiles[first + column]);
        for (let x = 0; x < side; x++) pixels[top + column * cell + x] = colour;
      }
      for (let y = 1; y < side; y++) pixels.copyWithin(top + y * width, top, top + width);
    }
    pen(this.canvas).putImageData(image, 0, 0);
  }

  mark() {
    const [place, size] = [this.#selectedPlace(), this.cell / devicePixelRatio];
    const side = `${size - (size > 3 ? Math.max(1, size / 11) : 0)}px`;
    const [left, top] = [place % this.columns, Math.floor(place / this.columns)];
    this.marker.hidden = place < 0;
    Object.assign(this.marker.style, {
      left: `${left * size}px`,
      top: `${top * size}px`,
      width: side,
      height: side,
    });
  }
}
