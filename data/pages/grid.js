// Groups of cards in rows of one height. Only the rows near the window exist, so any number of photos is as quick.

class Grid {
  static SPARE_ROWS = 2;

  /** `card(photo)` and `heading(group)` make elements. A group has `photos`. */
  constructor(scroller, { card, heading, captionHeight }) {
    Object.assign(this, { scroller, card, heading, captionHeight, groups: [], rows: [], built: new Map() });
    this.sheet = scroller.appendChild(element("div", { className: "rows" }));
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => this.show(this.groups)).observe(scroller);
  }

  show(groups) {
    const width = this.sheet.clientWidth;
    const columns = Math.max(2, Math.floor(width / 250));
    const top = this.rows[Math.round(this.scroller.scrollTop / this.rowHeight)]?.[0].photos[0];
    const reflows = columns !== this.columns || width !== this.width;
    Object.assign(this, { groups, columns, width, rows: Grid.pack(groups, columns) });
    this.rowOf = new Map(this.rows.flatMap((runs, row) => runs.flatMap((run) => run.photos.map((photo) => [photo, row]))));
    this.rowHeight = Math.round((0.7 * width) / columns) + this.captionHeight + 44;
    this.sheet.style.cssText = `height: ${this.rows.length * this.rowHeight}px; --columns: ${columns};
      --row: ${this.rowHeight}px; --caption: ${this.captionHeight}px`;
    if (reflows && this.rowOf.has(top)) this.scroller.scrollTop = this.rowOf.get(top) * this.rowHeight;
    this.built.clear();
    this.sheet.replaceChildren();
    this.draw();
  }

  /** Rows of runs. A group starts a new row unless it fits beside the one before. */
  static pack(groups, columns) {
    const rows = [];
    let free = 0;
    for (const group of groups) {
      for (let start = 0; start < group.photos.length; start += columns) {
        const photos = group.photos.slice(start, start + columns);
        if (photos.length > free) {
          rows.push([]);
          free = columns;
        }
        rows.at(-1).push({ group, photos, continues: start > 0 });
        free -= photos.length;
      }
    }
    return rows;
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - Grid.SPARE_ROWS);
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / this.rowHeight) + Grid.SPARE_ROWS);
    for (const [row, node] of this.built) {
      if (row >= first && row < end) continue;
      node.remove();
      this.built.delete(row);
    }
    for (let row = end - 1; row >= first; row--) {
      if (this.built.has(row)) continue;
      this.built.set(row, this.#row(row));
      this.sheet.insertBefore(this.built.get(row), this.built.get(row + 1) ?? null); // in order, for Tab
    }
  }

  #row(row) {
    const runs = this.rows[row].map(({ group, photos, continues }) =>
      element("section", { style: `--span: ${photos.length}`, className: continues ? "continues" : "" },
        this.heading(group), ...photos.map(this.card)));
    return element("div", { className: "row", style: `top: ${row * this.rowHeight}px` }, ...runs);
  }

  /** Whether the middle of the photo's row is in the window. */
  inView(photo) {
    const middle = (this.rowOf.get(photo) + 0.45) * this.rowHeight - this.scroller.scrollTop;
    return middle > 0 && middle < this.scroller.clientHeight;
  }

  firstInView() {
    return this.rows[Math.max(0, Math.ceil(this.scroller.scrollTop / this.rowHeight - 0.44))]?.[0].photos[0];
  }

  reveal(photo) {
    if (!this.rowOf.has(photo)) return;
    const top = this.rowOf.get(photo) * this.rowHeight;
    const lowest = Math.min(top, top + this.rowHeight + 8 - this.scroller.clientHeight);
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, lowest, top);
    this.draw();
  }

  /** The photo above or below this one, by a number of rows. */
  beside(photo, rows) {
    const photosOf = (row) => this.rows[clamp(row, 0, this.rows.length - 1)].flatMap((run) => run.photos);
    const row = this.rowOf.get(photo), others = photosOf(row + rows);
    return others[photosOf(row).indexOf(photo)] ?? others.at(-1);
  }
}
