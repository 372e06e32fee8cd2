// One frame large, or several side by side, above a strip of the series with each person's face.

const MOST_PINS = 3, HELD_ORIGINALS = 8;

/** Full-size images, decoded before they are asked for. The least recently wanted is dropped. */
const originals = {
  held: new Map(),

  get(photo) {
    let entry = this.held.get(photo);
    if (!entry) {
      const image = element("img", { src: `originals/${photo.id}.jpg`, alt: "", className: "original", draggable: false });
      // A browser may refuse to keep a very large image decoded, and can still show it.
      entry = { image, ready: image.decode().catch(() => {}).then(() => (entry.loaded = image.naturalWidth > 0)) };
    }
    this.held.delete(photo);
    this.held.set(photo, entry);
    if (this.held.size > HELD_ORIGINALS) {
      const [oldest, { image }] = this.held.entries().next().value;
      image.removeAttribute("src"); // which also ends a request that a held key has run past
      this.held.delete(oldest);
    }
    return entry;
  },
};

const viewer = {
  panes: [], group: null, pins: [], candidate: null,

  /** In a comparison the pinned frames stay, and the last other frame that was selected stands beside them. */
  show() {
    const { current, view } = screen, { frames } = current.group;
    const byRank = frames.toSorted((a, b) => a.rank - b.rank);
    if (current.group !== this.group) {
      Object.assign(this, { group: current.group, pins: [byRank[0]], candidate: null });
      byId("strip").replaceChildren(...this.strip(frames));
    }
    if (!this.pins.includes(current)) this.candidate = current;
    if (this.pins.includes(this.candidate)) this.candidate = null;
    if (this.pins.length === 1) this.candidate ??= byRank.find((photo) => !this.pins.includes(photo));
    const wanted = view === "compare" ? [...this.pins, this.candidate].filter(Boolean) : [current];
    this.panes = wanted.map((photo) => this.panes.find((pane) => pane.photo === photo) ?? this.pane(photo));
    byId("panes").replaceChildren(...this.panes.map((pane) => pane.node));
    byId("panes").dataset.count = wanted.length;
    byId("strip").children[frames.indexOf(current)].scrollIntoView({ block: "nearest", inline: "center" });
    zoom.draw();
    if (isServed) this.fetchAhead(current);
  },

  async fetchAhead(current) {
    await Promise.all(this.panes.map((pane) => originals.get(pane.photo).ready));
    for (const photo of [screen.neighbour(1), screen.neighbour(2), screen.neighbour(-1)]) {
      if (photo && current === screen.current) await originals.get(photo).ready;
    }
    this.sharpenFaces();
  },

  pane(photo) {
    const preview = previewImage(photo, { onload: () => zoom.draw() });
    const frame = element("div", { className: "frame" }, preview), stage = element("div", { className: "stage" }, frame);
    const line = element("figcaption", { className: "line" }), detail = element("span", { className: "detail" });
    const node = element("figure", { className: "pane" }, stage, detail, line);
    const pane = { photo, node, stage, frame, preview, detail, lack: isServed ? "Loading the original…" : "Preview" };
    painted(node, () => {
      paintVerdict(node, photo);
      line.replaceChildren(...verdictLine(photo), element("span", { className: "name" }, ...nameAndReason(photo)));
    });
    zoom.listen(pane);
    if (isServed) this.addOriginal(pane);
    return pane;
  },

  async addOriginal(pane) {
    const entry = originals.get(pane.photo);
    if (entry.loaded || (await entry.ready)) {
      pane.original = pane.frame.appendChild(entry.image);
      zoom.longSide = Math.max(entry.image.naturalWidth, entry.image.naturalHeight);
    } else {
      pane.lack = "Preview only: the original cannot be read";
      originals.held.delete(pane.photo);
    }
    zoom.draw();
  },

  togglePin(photo) {
    if (this.pins.includes(photo) && screen.view === "compare") this.pins = this.pins.filter((pin) => pin !== photo);
    else this.pins = [...new Set([...this.pins, photo])].slice(-MOST_PINS);
    screen.go({ view: "compare" });
  },

  /** A column for each frame, in which each person has the same row. */
  strip(frames) {
    const people = [...new Set(frames.flatMap((photo) => photo.faces.map((face) => face.person)))];
    byId("strip").classList.toggle("group-photo", people.length > 1);
    return frames.map((photo) => {
      const pin = button("pin", `Pin ${photo.path} in the comparison`, () => this.togglePin(photo), "Pin");
      const thumbnail = previewImage(photo, { loading: "lazy" });
      const node = element("div", { className: "column" },
        element("div", { className: "thumbnail" }, button("", photo.path, () => screen.select(photo), thumbnail), pin),
        ...people.map((person) => this.face(photo, photo.faces.findIndex((face) => face.person === person))));
      return painted(node, () => {
        paintVerdict(node, photo);
        pin.ariaPressed = String(screen.view === "compare" && this.pins.includes(photo));
      });
    });
  },

  /** Cut from the preview at once, and from the original when there is time. */
  face(photo, number) {
    if (number < 0) return element("div", { className: "face absent" });
    const face = photo.faces[number], [left, top, width, height] = face.box;
    const style = `left: ${(-100 * left) / width}%; top: ${(-100 * top) / height}%;
      width: ${100 / width}%; height: ${100 / height}%`;
    const look = () => {
      zoom.onFace(face);
      screen.select(photo);
    };
    const node = button(face.closed ? "face closed" : "face", face.closed ? "Eyes shut" : "Zoom to this face", look,
      previewImage(photo, { loading: "lazy", style }));
    return Object.assign(node, { photo, source: `faces/${photo.id}/${number}.jpg` });
  },

  /** One at a time and nearest first, which leaves the browser's other connections to the frames. */
  async sharpenFaces() {
    if (this.sharpening) return;
    this.sharpening = true;
    while (screen.view && !byId("strip").classList.contains("no-faces")) {
      const away = (node) => Math.abs(node.photo.place - screen.current.place);
      const [node] = [...byId("strip").querySelectorAll("button.face:not(.sharp)")].sort((a, b) => away(a) - away(b));
      if (!node) break;
      node.classList.add("sharp");
      const image = element("img", { src: node.source, alt: "" });
      await image.decode().then(() => node.replaceChildren(image), () => {});
    }
    this.sharpening = false;
  },
};
