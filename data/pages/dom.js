// Helpers for both sheets.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Users' text only ever becomes a text node. Children that are false or null are left out. */
function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter((child) => child !== false && child != null));
  return made;
}

function button(className, title, onclick, ...children) {
  return element("button", { type: "button", className, title, ariaLabel: title, onclick }, ...children);
}

/** What is shown stands in the address, so that Back and a reload show the same again. */
const address = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
  write(changes, how = "pushState") {
    const entries = Object.entries({ ...this.read(), ...changes }).filter(([, value]) => value);
    history[how](null, "", `#${new URLSearchParams(entries)}`);
  },
};

// A clicked button does not take the focus, or a later Space or Enter would press it again.
document.addEventListener("mousedown", (event) => {
  if (event.target.closest("button") && !event.target.closest("dialog")) event.preventDefault();
});

/** Whether a key press is meant for a control that has the focus. */
function isForControl(event) {
  const presses = event.key === "Enter" || event.key === " ";
  return Boolean(event.target.closest(presses ? "input, select, button, a" : "input, select"));
}
