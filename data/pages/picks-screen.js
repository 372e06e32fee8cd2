// What is on the screen: the filter, the view and the selected photo, all of which stand in the address.

const captionHeight = matchMedia("(pointer: coarse)").matches ? 84 : 68; // a finger needs larger buttons
const grid = new Grid(byId("grid"), { card, heading, captionHeight });

const screen = {
  filter: null, view: "", current: null,
  members: new Set(), // fixed when the filter is chosen, so that a decision never moves a photo from under the pointer
  shown: [],

  go(changes) {
    const before = address.read();
    const differs = Object.entries(changes).some(([name, value]) => (before[name] ?? "") !== value);
    address.write({ photo: this.current?.key, ...changes }, differs ? "pushState" : "replaceState");
    this.followAddress("filter" in changes);
  },

  followAddress(refilter = false) {
    const { filter, view, photo } = address.read(), name = Object.hasOwn(FILTERS, filter) ? filter : "all";
    let current = photoWithKey.get(photo);
    if (refilter || name !== this.filter) {
      Object.assign(this, { filter: name, members: photosIn(FILTERS[name]) });
      this.arrange();
      if (!this.members.has(current)) current = null;
    }
    this.view = ["loupe", "compare"].includes(view) && (current || this.shown.length) ? view : "";
    if (!this.view) Object.assign(zoom, { scale: 0, x: 0.5, y: 0.5 });
    if (!this.view && current && !this.members.has(current)) {
      current = this.shown.find((other) => other.place > current.place);
    }
    byId("viewer").hidden = !this.view;
    byId("grid").inert = Boolean(this.view);
    this.select(current ?? this.shown[0] ?? null);
  },

  arrange() {
    const isMember = (photo) => this.members.has(photo);
    const groups = allSeries.map((series) => ({ series, photos: series.frames.filter(isMember) }));
    grid.show(groups.filter((group) => group.photos.length));
    this.shown = groups.flatMap((group) => group.photos);
    byId("empty").hidden = this.shown.length > 0;
    byId("empty").replaceChildren(FILTERS[this.filter].empty ?? "", " ",
      button("", "Show all photos", () => this.go({ filter: "" }), "Show all photos"));
  },

  select(photo, { reveal = true } = {}) {
    this.current = photo;
    clearTimeout(this.addressTimer); // browsers limit how often a held key may rewrite the address
    this.addressTimer = setTimeout(() => photo && address.write({ photo: photo.key }, "replaceState"), 100);
    clearTimeout(this.restTimer); // a photo that the selection rests on is likely to be opened next
    if (photo && isServed && !this.view) this.restTimer = setTimeout(() => originals.get(photo), 200);
    if (this.view) viewer.show();
    if (photo && reveal && !this.view) grid.reveal(photo);
    this.paint();
  },

  /** The photo some steps along the filter. The strip can select a frame that the filter does not hold. */
  neighbour(steps) {
    const { place } = this.current;
    if (steps > 0) return this.shown.filter((photo) => photo.place > place)[steps - 1];
    return this.shown.filter((photo) => photo.place < place).at(steps);
  },

  step(by) {
    this.select(this.neighbour(by) ?? this.current);
  },

  stepSeries(by) {
    const { place, group } = this.current;
    const others = this.shown.filter((photo) => photo.group !== group && Math.sign(photo.place - place) === by);
    const next = others.at(by > 0 ? 0 : -1)?.group;
    if (next) this.select(next.frames.find((photo) => this.members.has(photo)));
  },

  paint() {
    for (const node of document.querySelectorAll(".painted")) node.repaint();
    const { current } = this;
    byId("status").textContent = current ? statusOf(current) : "No photo is selected.";
    for (const control of document.querySelectorAll("[data-action]")) {
      const { action } = control.dataset;
      control.disabled = !isPossible(action);
      if (action in IS_ON) control.ariaPressed = String(Boolean(IS_ON[action](current)));
    }
  },

  paintTotals() {
    for (const control of byId("filters").children) {
      control.lastChild.textContent = photos.filter(FILTERS[control.name].has).length.toLocaleString("en");
    }
    const keepers = photos.filter((photo) => photo.keep);
    const countsOnce = (photo) => (data.target && photo.set ? `${photo.series} ${photo.set}` : photo); // as for --target
    const kept = new Set(keepers.map(countsOnce)).size, [words, bar] = byId("count").children;
    const over = kept - data.target, gap = over ? `${Math.abs(over)} ${over > 0 ? "over" : "under"}` : "on";
    words.textContent = `${kept} of ${photos.length} kept`;
    if (data.target) words.textContent = `${kept} kept, ${gap} the target of ${data.target}`;
    Object.assign(bar, { hidden: !data.target, max: data.target || 1, value: kept, className: over > 0 ? "over" : "" });
    byId("saving").textContent = !edits.unsaved.length ? "Saved" : edits.trouble ? "Not saved" : "Saving…";
    byId("trouble").hidden = !edits.trouble;
    const unsaved = edits.unsaved.length ? `Not saved: ${counted(edits.unsaved.length, "change")}. ` : "";
    byId("trouble").textContent = unsaved + edits.trouble;
  },

  say(text) {
    byId("toast").textContent = text;
    byId("toast").animate({ opacity: [1, 1, 0], offset: [0, 0.8, 1] }, 2200);
  },
};

edits.onchange = (regrouped) => {
  if (regrouped) {
    findSeries();
    screen.arrange();
    screen.select(screen.current);
  }
  screen.paint();
  screen.paintTotals();
};

// A photo that is scrolled out of sight is no longer selected, so no key can act on it.
byId("grid").addEventListener("scroll", () => {
  if (!screen.view && screen.current && !grid.inView(screen.current)) screen.select(null);
});
addEventListener("popstate", () => {
  clearTimeout(screen.addressTimer);
  screen.followAddress();
});
new ResizeObserver(() => zoom.draw()).observe(byId("panes"));
