// Cards, headings and captions. Each element that shows a verdict has `repaint`, so that none goes stale.

const WORDS = { keep: "Keep", close: "Close call", reject: "Reject" };

function painted(node, repaint) {
  node.classList.add("painted");
  node.repaint = repaint;
  repaint();
  return node;
}

/** Marks an element with a photo's verdict, for the style sheet. */
function paintVerdict(node, photo) {
  Object.assign(node.dataset, { verdict: verdictOf(photo), by: photo.decided_by, path: photo.path });
  node.classList.toggle("current", photo === screen.current);
}

function previewImage(photo, properties) {
  return element("img", { ...properties, src: `previews/${photo.id}.jpg`, alt: photo.path, draggable: false });
}

function reasonOf(photo) {
  if (photo.decided_by === "person") return photo.keep ? "Kept by you" : "Rejected by you";
  const reason = photo.reason.replace(/^(close call, )?review: /, ""); // the verdict beside it says so
  return reason[0].toUpperCase() + reason.slice(1);
}

function statusOf(photo) {
  const { frames, name } = photo.group;
  const place = frames.length > 1 ? ` · frame ${frames.indexOf(photo) + 1} of ${frames.length} in series ${name}` : "";
  return `${photo.path} · score ${photo.score.toFixed(2)}${place}`;
}

function verdictLine(photo) {
  const isBest = photo.rank === 1 && photo.group.frames.length > 1 && !photo.set;
  return [
    element("b", { className: "verdict" }, WORDS[verdictOf(photo)]),
    element("span", { className: "stars", ariaLabel: counted(photo.stars, "star") }, "★".repeat(photo.stars)),
    isBest ? element("span", { className: "badge", title: "The model's best frame of this series" }, "best") : "",
  ];
}

function nameAndReason(photo) {
  return [photo.path.split("/").at(-1), element("span", { className: "quiet" }, ` · ${reasonOf(photo)}`)];
}

function card(photo) {
  const line = element("div", { className: "line" }), reason = element("div", { className: "reason" });
  const acting = (action) => (event) => {
    event.stopPropagation();
    if (event.detail > 1 && action in EDITING) return; // the second half of a double-click on something else
    screen.select(photo, { reveal: false });
    actions[action]();
  };
  // Under the picture, where a click that was meant to look at it cannot land.
  const tools = element("div", { className: "tools" },
    button("keep edits", `Keep ${photo.path}`, acting("keep"), "✓"),
    button("reject edits", `Reject ${photo.path}`, acting("reject"), "✕"),
    button("enlarge", `Enlarge ${photo.path}`, acting("loupe"), "⤢"));
  const node = element("figure", { className: "card", onclick: () => screen.select(photo, { reveal: false }) },
    previewImage(photo, { decoding: "async", ondblclick: acting("loupe") }),
    element("figcaption", {}, line, tools, reason));
  return painted(node, () => {
    paintVerdict(node, photo);
    line.replaceChildren(...verdictLine(photo));
    reason.replaceChildren(...nameAndReason(photo));
    reason.title = `${photo.path}: ${reasonOf(photo)}`;
  });
}

function heading({ series }) {
  const { name, frames } = series, node = element("h2");
  const clock = element("span", { className: "quiet clock" }, frames[0].clock);
  if (frames.length === 1) return element("h2", { className: "quiet" }, "Single", clock);
  return painted(node, () => {
    const kept = frames.filter((photo) => photo.keep).length, set = frames.find((photo) => photo.set)?.set;
    node.replaceChildren(`Series ${name}`, element("span", { className: "quiet" }, `${kept} of ${frames.length} kept`),
      set ? element("span", { className: "badge" }, set) : "",
      isOpen(series) ? element("span", { className: "badge close" }, "close call") : "",
      kept ? "" : element("span", { className: "badge reject" }, "nothing kept"), clock);
  });
}
