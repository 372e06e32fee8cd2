// The sheet of styles.

const SURE = 0.5;
const styles = data.map(([name, photos]) => ({ name, photos }));
let shown = [], current = null;

// For a photo tagged `none`, the confidence is that its likeliest style is wrong, which overlaps the others'.
const isUnsure = (photo) => photo.style !== "none" && photo.confidence < SURE;

/** Rounded down, so that the shares never add up to more than 100. */
function chances(photo) {
  return ["", "_2", "_3"]
    .map((ending) => [photo[`style${ending}`], Math.floor(100 * photo[`confidence${ending}`] + 1e-6)])
    .filter(([style, percent], place) => style && style !== "none" && (percent >= 5 || place === 0))
    .map(([style, percent]) => `${style} ${percent}%`).join(" · ");
}

const doubt = (photo) => (photo.style === "none" ? "No style fits. " : isUnsure(photo) ? "Unsure: " : "");

function card(photo) {
  const share = photo.style === "none" ? 0 : photo.confidence;
  photo.card = element("figure", { className: "card", onclick: () => select(photo, true) },
    element("img", { src: photo.preview, alt: photo.path, decoding: "async" }),
    element("figcaption", {},
      element("div", { className: "chance", style: `width: ${100 * share}%` }),
      element("div", { className: "name", title: photo.path }, photo.path),
      element("div", { className: "quiet" }, element("b", {}, doubt(photo)), chances(photo))));
  photo.card.classList.toggle("unsure", isUnsure(photo));
  photo.card.classList.toggle("current", photo === current);
  return photo.card;
}

const heading = ({ name, photos }) => element("h2", {}, `${name} (${photos.length})`);
const grid = new Grid(byId("grid"), { card, heading, captionHeight: 62 });

function select(photo, enlarged = byId("large").open) {
  current?.card?.classList.remove("current");
  current = photo;
  grid.reveal(photo);
  photo.card.classList.add("current");
  if (!enlarged) return;
  byId("large").querySelector("img").src = photo.preview;
  byId("large").querySelector("p").textContent = `${photo.path} · ${doubt(photo)}${chances(photo)}`;
  if (!byId("large").open) byId("large").showModal();
}

function showStyle() {
  const chosen = styles.filter(({ name }) => name === address.read().style);
  byId("filter").value = chosen[0]?.name ?? "";
  grid.show(chosen.length ? chosen : styles);
  shown = grid.groups.flatMap((group) => group.photos);
  select(shown[0]);
}

document.addEventListener("keydown", (event) => {
  if (isForControl(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = (by) => select(shown[shown.indexOf(current) + by] ?? current);
  const enlarge = () => (byId("large").open ? byId("large").close() : select(current, true));
  const action = {
    ArrowRight: () => step(1), ArrowLeft: () => step(-1),
    ArrowDown: () => select(grid.beside(current, 1)), ArrowUp: () => select(grid.beside(current, -1)),
    Enter: enlarge, " ": enlarge, e: enlarge, E: enlarge,
  }[event.key];
  if (!action) return;
  event.preventDefault();
  if (!grid.inView(current)) select(grid.firstInView() ?? current);
  action();
});

byId("large").onclick = () => byId("large").close();
byId("filter").append(...styles.map(({ name, photos }) => element("option", { value: name }, `${name} (${photos.length})`)));
byId("filter").onchange = ({ target }) => {
  address.write({ style: target.value });
  showStyle();
};
addEventListener("popstate", showStyle);
showStyle();
