// Binds the keys and buttons to the actions, and starts the page.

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
  const withControl = { z: event.shiftKey ? "redo" : "undo", y: "redo" };
  const action = (event.ctrlKey || event.metaKey ? withControl : KEYS)[key];
  if (!action) return;
  event.preventDefault();
  document.activeElement.blur();
  if (action in EDITING && !isServed) return screen.say("This sheet is read-only.");
  if (action in EDITING && event.repeat) return;
  const isUnseen = !screen.view && !grid.inView(screen.current);
  if (isUnseen && !WITHOUT_PHOTO.includes(action)) {
    return screen.select(screen.current ?? grid.firstInView() ?? null); // which shows a photo, and does no more
  }
  if (!isPossible(action)) return;
  actions[action]();
  if (event.shiftKey && (action === "keep" || action === "reject")) screen.step(1);
});

for (const control of document.querySelectorAll("[data-action]")) {
  const { action } = control.dataset, repeats = ["undo", "redo", "next", "previous"].includes(action);
  control.onclick = (event) => (repeats || event.detail < 2) && actions[action](); // a double-click acts once
}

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
