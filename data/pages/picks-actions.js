// What the keys and buttons do. Only those in EDITING change a verdict; looking at a photo never does.

const edit = (photo, field, value) => ({ photo, field, value });
const seriesBefore = (photo) => allSeries[allSeries.indexOf(photo.group) - 1];

function decide(word, fields) {
  const { current } = screen;
  edits.make(`${word} ${current.path}`, Object.entries(fields).map(([field, value]) => edit(current, field, value)));
}

function regroup(label, ...parts) {
  edits.make(label, parts.flatMap((frames) => {
    const name = `s${crypto.randomUUID().slice(0, 8)}`;
    return frames.map((photo) => edit(photo, "series", name));
  }));
  screen.say(label);
}

function retrace(word, from, to) {
  const { label, photo } = edits.reverse(from, to);
  if (screen.members.has(photo) && photo.group !== screen.current?.group) screen.select(photo);
  screen.say(`${word}: ${label}`);
}

const EDITING = {
  keep: () => decide("Keep", { keep: "keep" }),
  reject: () => decide("Reject", { keep: "reject" }),
  clear: () => decide("Clear", { keep: "", stars: 0 }),
  ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((stars) => [`stars${stars}`, () => decide("Stars for", { stars })])),
  only() {
    const { current } = screen, others = current.group.frames.filter((photo) => photo !== current);
    const rejections = others.map((photo) => edit(photo, "keep", "reject"));
    edits.make(`Keep only ${current.path}`, [edit(current, "keep", "keep"), ...rejections]);
    screen.say(`Kept this frame and rejected ${counted(others.length, "other")}. Ctrl+Z undoes it.`);
  },
  split() {
    const { frames } = screen.current.group, at = frames.indexOf(screen.current);
    regroup("Split the series", frames.slice(0, at), frames.slice(at));
  },
  join: () => regroup("Joined the series", [...seriesBefore(screen.current).frames, ...screen.current.group.frames]),
  undo: () => retrace("Undone", edits.done, edits.undone),
  redo: () => retrace("Redone", edits.undone, edits.done),
  export: () => byId("export").showModal(),
};

function moveRows(by) {
  if (screen.view) screen.stepSeries(Math.sign(by));
  else screen.select(grid.beside(screen.current, by));
}

const actions = {
  ...EDITING,
  next: () => screen.step(1), previous: () => screen.step(-1),
  down: () => moveRows(1), up: () => moveRows(-1), pageDown: () => moveRows(3), pageUp: () => moveRows(-3),
  first: () => screen.select(screen.shown[0] ?? screen.current),
  last: () => screen.select(screen.shown.at(-1) ?? screen.current),
  grid: () => screen.view && screen.go({ view: "" }),
  loupe: () => screen.go({ view: "loupe" }),
  compare: () => screen.go({ view: "compare" }),
  toggleLoupe: () => screen.go({ view: screen.view === "loupe" ? "" : "loupe" }),
  toggleCompare: () => screen.go({ view: screen.view === "compare" ? "loupe" : "compare" }),
  zoom() {
    const [face] = screen.current.faces, untouched = zoom.x === 0.5 && zoom.y === 0.5;
    if (face && untouched && !zoom.scale) zoom.onFace(face);
    else zoom.scale = zoom.scale ? 0 : 1;
    screen.go({ view: screen.view || "loupe" });
  },
  faces() {
    byId("strip").classList.toggle("no-faces");
    if (isServed) viewer.sharpenFaces();
  },
  help: () => byId("help").showModal(),
};

const WITHOUT_PHOTO = ["undo", "redo", "export", "help", "grid", "first", "last"];
const isRegrouping = () => edits.unsaved.some(({ field }) => field === "series");
const NEEDS = {
  undo: () => edits.done.length, redo: () => edits.undone.length,
  only: (photo) => photo.group.frames.length > 1,
  clear: (photo) => photo.own_keep || photo.own_stars,
  split: (photo) => photo !== photo.group.frames[0] && !isRegrouping(),
  join: (photo) => seriesBefore(photo) && !isRegrouping(),
};
const IS_ON = {
  grid: () => !screen.view, loupe: () => screen.view === "loupe", compare: () => screen.view === "compare",
  zoom: () => zoom.scale,
  keep: (photo) => photo?.decided_by === "person" && photo.keep,
  reject: (photo) => photo?.decided_by === "person" && !photo.keep,
  ...Object.fromEntries([1, 2, 3, 4, 5].map((stars) => [`stars${stars}`, (photo) => photo?.stars >= stars])),
};

function isPossible(action) {
  if (action in EDITING && !isServed) return false;
  if (!screen.current && !WITHOUT_PHOTO.includes(action)) return false;
  return !(action in NEEDS) || Boolean(NEEDS[action](screen.current));
}
