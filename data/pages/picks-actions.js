// What the keys and buttons do. Only those in EDITING change a verdict; looking at a photo never does.

const edit = (photo, field, value) => ({ photo, field, value });
const decide = (word, ...fields) => edits.make(`${word} ${screen.current.path}`, fields.map((pair) => edit(screen.current, ...pair)));
const seriesBefore = (photo) => allSeries[allSeries.indexOf(photo.group) - 1];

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
  keep: () => decide("Keep", ["keep", "keep"]),
  reject: () => decide("Reject", ["keep", "reject"]),
  clear: () => decide("Clear", ["keep", ""], ["stars", 0]),
  ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((stars) => [`stars${stars}`, () => decide("Stars for", ["stars", stars])])),
  only() {
    const { current } = screen, others = current.group.frames.filter((photo) => photo !== current);
    edits.make(`Keep only ${current.path}`, [edit(current, "keep", "keep"), ...others.map((photo) => edit(photo, "keep", "reject"))]);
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

const moveRows = (by) => (screen.view ? screen.stepSeries(Math.sign(by)) : screen.select(grid.beside(screen.current, by)));
const actions = {
  ...EDITING,
  next: () => screen.step(1), previous: () => screen.step(-1),
  down: () => moveRows(1), up: () => moveRows(-1), pageDown: () => moveRows(3), pageUp: () => moveRows(-3),
  first: () => screen.select(screen.shown[0] ?? null), last: () => screen.select(screen.shown.at(-1) ?? null),
  grid: () => screen.go({ view: "" }),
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
  return Boolean(NEEDS[action]?.(screen.current) ?? !(action in NEEDS));
}

const KEYS = {
  p: "keep", x: "reject", u: "clear", o: "only", s: "split", j: "join",
  0: "stars0", 1: "stars1", 2: "stars2", 3: "stars3", 4: "stars4", 5: "stars5",
  arrowright: "next", arrowleft: "previous", arrowdown: "down", arrowup: "up",
  pagedown: "pageDown", pageup: "pageUp", home: "first", end: "last",
  e: "toggleLoupe", enter: "toggleLoupe", " ": "toggleLoupe", c: "toggleCompare", g: "grid", escape: "grid",
  z: "zoom", f: "faces", "?": "help",
};

document.addEventListener("keydown", (event) => {
  if (isForControl(event) || event.altKey || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  const action = event.ctrlKey || event.metaKey ? { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key] : KEYS[key];
  if (!action) return;
  event.preventDefault();
  document.activeElement.blur();
  if (action in EDITING && !isServed) return screen.say("This sheet is read-only.");
  if (action in EDITING && event.repeat) return;
  const isUnseen = !screen.view && !grid.inView(screen.current);
  if (isUnseen && !WITHOUT_PHOTO.includes(action)) return screen.select(grid.firstInView() ?? null); // and no more
  if (!isPossible(action)) return;
  actions[action]();
  if (event.shiftKey && (action === "keep" || action === "reject")) screen.step(1);
});

for (const control of document.querySelectorAll("[data-action]")) {
  const { action } = control.dataset, repeats = ["undo", "redo", "next", "previous"].includes(action);
  control.onclick = (event) => (repeats || event.detail < 2) && actions[action](); // a double-click acts once
}

byId("export").querySelector("[name=close]").onclick = () => byId("export").close();
byId("export").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target, output = form.querySelector("output"), buttons = form.querySelectorAll("button:not([type])");
  const request = { xmp: form.xmp.value, copy_to: form.copy_to.value, dry_run: event.submitter.name === "dry_run" };
  Object.assign(output, { className: "", textContent: "Exporting…" });
  for (const control of buttons) control.disabled = true;
  try {
    await edits.sync();
    if (edits.unsaved.length) throw new Error(edits.trouble);
    const { messages } = await post("export", request);
    output.textContent = [request.dry_run ? "Dry run: nothing was copied or marked." : "Done.", ...messages].join("\n");
  } catch (error) {
    Object.assign(output, { className: "failed", textContent: error.message });
  }
  for (const control of buttons) control.disabled = false;
};

byId("filters").append(...Object.entries(FILTERS).map(([name, { label }]) => {
  const choose = () => screen.go({ filter: name === "all" ? "" : name });
  const control = element("button", { name, onclick: choose }, `${label} `, element("span", { className: "quiet" }));
  return painted(control, () => (control.ariaPressed = String(screen.filter === name)));
}));
document.body.classList.toggle("read-only", !isServed);
byId("read-only").hidden = isServed;
findSeries();
screen.paintTotals();
screen.followAddress();
