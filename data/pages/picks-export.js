// The export dialog, which runs `apply` on the server once every decision is saved.

byId("export").querySelector("[name=close]").onclick = () => byId("export").close();
byId("export").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target, output = form.querySelector("output");
  const buttons = form.querySelectorAll("button:not([type])");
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
