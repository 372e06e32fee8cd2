// The photos, their series and the filters. Verdicts come from the server; nothing is judged here.

const isServed = Boolean(data.edition);
const { columns, data: rows } = data.photos;
const photos = rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));
const photoWithKey = new Map(photos.map((photo) => [photo.key, photo]));
let allSeries = [];

/** Series and their frames stand in shooting order. Each photo gets its `group`, and its `place` on the sheet. */
function findSeries() {
  allSeries = [...Map.groupBy(photos, (photo) => photo.series)].map(([name, frames]) => ({ name, frames }));
  let place = 0;
  for (const group of allSeries) for (const photo of group.frames) Object.assign(photo, { group, place: place++ });
}

const verdictOf = (photo) => (!photo.keep ? "reject" : photo.review ? "close" : "keep");
const isOpen = (group) => group.frames.some((photo) => photo.review);
const isChanged = (photo) => Boolean(photo.own_keep || photo.own_stars || photo.own_series);

const FILTERS = {
  all: { label: "All", has: () => true },
  close: { label: "Close calls", has: (photo) => photo.review, wholeSeries: true, empty: "No close calls are left." },
  keepers: { label: "Keepers", has: (photo) => photo.keep, empty: "Nothing is kept." },
  rejects: { label: "Rejects", has: (photo) => !photo.keep, empty: "Nothing is rejected." },
  changes: { label: "Changes", has: isChanged, empty: "You have not decided anything yet." },
};

function photosIn({ has, wholeSeries }) {
  if (!wholeSeries) return new Set(photos.filter(has));
  return new Set(allSeries.filter(({ frames }) => frames.some(has)).flatMap(({ frames }) => frames));
}
