// Saving, undo and redo. Only the fields that changed are sent, so two tabs never erase each other's work.

const POLL_MILLISECONDS = 1500;
const FOR_SERVER = {
  keep: (word) => ({ keep: true, reject: false })[word] ?? null,
  stars: (count) => count || null,
  series: (label) => label,
};

async function post(route, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(route, options).catch(() => {
    throw new Error("The review has stopped. Run `photoviews review` again, and go on in the page that it opens.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** An edit is `{photo, field, value}`, where the field is `keep`, `stars` or `series` of the person's own row. */
const edits = {
  done: [], undone: [], unsaved: [], version: data.version, exchange: null, trouble: "",
  onchange: () => {},

  make(label, list) {
    const step = list.map((edit) => ({ ...edit, was: edit.photo[`own_${edit.field}`] }))
      .filter((edit) => edit.was !== edit.value);
    if (!step.length) return;
    this.done.push({ label, step });
    this.undone = [];
    this.send(step);
  },

  /** Takes back the last entry of one stack, except for what another tab has changed since. */
  reverse(from, to) {
    if (!from.length) return null;
    const { label, step } = from.pop();
    const back = step.filter(({ photo, field, value }) => photo[`own_${field}`] === value)
      .map((edit) => ({ ...edit, value: edit.was, was: edit.value }));
    to.push({ label, step: back });
    this.send(back);
    return { label, photo: step[0]?.photo };
  },

  send(step) {
    this.unsaved = this.unsaved.concat(step);
    step.forEach(this.showAtOnce);
    this.onchange(false);
    this.sync();
  },

  showAtOnce({ photo, field, value }) {
    photo[`own_${field}`] = value;
    if (field === "stars") photo.stars = value;
    if (field === "keep" && value) {
      Object.assign(photo, { keep: value === "keep", review: false, decided_by: "person" });
    }
  },

  /** One exchange at a time, so that edits arrive in order. It ends when all are saved, or one fails. */
  sync() {
    const repeat = async () => {
      do await this.exchangeOnce();
      while (this.unsaved.length && !this.trouble);
    };
    return (this.exchange ??= repeat().finally(() => (this.exchange = null)));
  },

  async exchangeOnce() {
    const sent = [...this.unsaved], troubleBefore = this.trouble;
    const changes = sent.map(({ photo, field, value }) => ({ key: photo.key, [field]: FOR_SERVER[field](value) }));
    let changed = [];
    try {
      const answer = await post("decisions", { since: this.version, changes });
      this.unsaved = this.unsaved.slice(sent.length);
      this.trouble = "";
      if (answer.edition !== data.edition) return this.unsaved.length || location.reload(); // `pick` ran again
      [this.version, changed] = [answer.version, answer.photos];
    } catch (error) {
      this.trouble = error.message;
    }
    const regrouped = changed.some(({ key, series }) => photoWithKey.get(key).series !== series);
    for (const verdict of changed) Object.assign(photoWithKey.get(verdict.key), verdict);
    this.unsaved.forEach(this.showAtOnce);
    if (sent.length || changed.length || this.trouble !== troubleBefore) this.onchange(regrouped);
  },
};

if (isServed) {
  setInterval(() => (edits.unsaved.length || !document.hidden) && edits.sync(), POLL_MILLISECONDS);
  document.addEventListener("visibilitychange", () => edits.sync());
  addEventListener("beforeunload", (event) => edits.unsaved.length && event.preventDefault());
}
