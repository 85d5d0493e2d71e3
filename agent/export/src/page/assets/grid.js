// A table whose headings sort it.

import { el } from "./dom.js";

/** @import { Cell } from "./cells.js" */
/** @typedef {Record<string, Cell>} Row */

export class Grid {
  /** @type {{column: string, sign: number} | null} */
  order = null;

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.redraw = redraw;
  }

  /** @param {Row[]} rows */
  sorted(rows) {
    if (!this.order) return rows;
    const { column, sign } = this.order;
    const key = (/** @type {Row} */ row) => row[column]?.value ?? -1;
    return rows.toSorted((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
  }

  /** @param {Row[]} rows At least one. */
  build(rows) {
    const headings = Object.entries(rows[0]).map(([column, cell]) => this.#heading(column, cell));
    const cell = (/** @type {Cell} */ it) =>
      el("td", typeof it.value === "string" ? "text" : "", ...it.show());
    const body = rows.map((row) => el("tr", "", ...Object.values(row).map(cell)));
    return el("table", "", el("thead", "", el("tr", "", ...headings)), el("tbody", "", ...body));
  }

  /** @param {string} column @param {Cell} sample */
  #heading(column, sample) {
    const [{ order }, isText] = [this, typeof sample.value === "string"];
    const button = el("button", "", column);
    button.onclick = () => {
      this.order = { column, sign: order?.column === column ? -order.sign : isText ? 1 : -1 };
      this.redraw();
    };
    const cell = el("th", isText ? "text" : "", button);
    if (order?.column === column) cell.ariaSort = order.sign > 0 ? "ascending" : "descending";
    return cell;
  }
}
