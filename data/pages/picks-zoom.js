// One zoom for all panes: the same point of each frame, at the same scale. It stays from frame to frame.

const MOST_ZOOM = 4, SWIPE_PIXELS = 60, CLICK_PIXELS = 5;

const zoom = {
  scale: 0, // screen pixels for each pixel of the original; 0 fits the frame to its pane
  x: 0.5, y: 0.5, // the point in the middle of a pane, as shares of the frame
  longSide: 4000, // of the last original, for placing a preview until its own original is there

  /** Where a pane's frame lies in it, in CSS pixels. */
  layout(pane) {
    const image = pane.original ?? pane.preview, stage = pane.stage.getBoundingClientRect();
    const [wide, high] = [image.naturalWidth || 3, image.naturalHeight || 2];
    const pixels = pane.original || !isServed ? 1 : this.longSide / Math.max(wide, high);
    const fit = Math.min(stage.width / wide, stage.height / high);
    const factor = this.scale ? (this.scale * pixels) / devicePixelRatio : fit;
    const [width, height] = [wide * factor, high * factor];
    const start = (room, size, share) => (size <= room ? (room - size) / 2 : clamp(room / 2 - share * size, room - size, 0));
    const [left, top] = [start(stage.width, width, this.x), start(stage.height, height, this.y)];
    return { stage, left, top, width, height, fitScale: (fit * devicePixelRatio) / pixels };
  },

  draw() {
    const whole = (length) => `${Math.round(length * devicePixelRatio) / devicePixelRatio}px`; // or 100% would blur
    for (const pane of viewer.panes) {
      const { left, top, width, height } = this.layout(pane);
      Object.assign(pane.frame.style, { left: whole(left), top: whole(top), width: whole(width), height: whole(height) });
      pane.node.classList.toggle("zoomed", this.scale > 0);
      pane.detail.textContent = !pane.original ? pane.lack : this.scale ? `${Math.round(100 * this.scale)}%` : "";
    }
    document.querySelector("[data-action=zoom]").ariaPressed = String(this.scale > 0);
  },

  /** Sets the scale, and keeps in place what is under the pointer. */
  to(scale, pane, { clientX, clientY }) {
    const before = this.layout(pane), { stage } = before;
    const [x, y] = [clientX - stage.left, clientY - stage.top];
    this.scale = Math.min(scale, MOST_ZOOM);
    const after = this.layout(pane);
    this.x = clamp((x - before.left) / before.width + (stage.width / 2 - x) / after.width, 0, 1);
    this.y = clamp((y - before.top) / before.height + (stage.height / 2 - y) / after.height, 0, 1);
    this.draw();
  },

  by(factor, pane, point) {
    const { fitScale } = this.layout(pane), scale = (this.scale || fitScale) * factor;
    this.to(factor < 1 && scale <= fitScale ? 0 : scale, pane, point);
  },

  pan(pane, right, down) {
    const { stage, left, top, width, height } = this.layout(pane);
    this.x = clamp((stage.width / 2 - left - right) / width, 0, 1);
    this.y = clamp((stage.height / 2 - top - down) / height, 0, 1);
    this.draw();
  },

  onFace({ box: [left, top, width, height] }) {
    Object.assign(this, { scale: 1, x: left + width / 2, y: top + height / 2 });
  },

  /** A click zooms, a drag pans, two fingers or the wheel scale, and a swipe turns to the next frame. */
  listen(pane) {
    const pointers = new Map(), distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    let start = null, travelled = 0;
    pane.stage.onpointerdown = (event) => {
      if (event.button) return;
      pane.stage.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      [start, travelled] = [pointers.size === 1 ? event : null, 0];
    };
    pane.stage.onpointermove = (event) => {
      const last = pointers.get(event.pointerId), other = [...pointers.values()].find((held) => held !== last);
      if (!last) return;
      pointers.set(event.pointerId, event);
      travelled += distance(event, last);
      if (other) this.by(distance(event, other) / (distance(last, other) || 1), pane, other);
      else if (this.scale) this.pan(pane, event.clientX - last.clientX, event.clientY - last.clientY);
    };
    pane.stage.onpointercancel = (event) => pointers.delete(event.pointerId);
    pane.stage.onpointerup = (event) => {
      if (!pointers.delete(event.pointerId) || !start) return;
      const across = event.clientX - start.clientX;
      if (travelled > CLICK_PIXELS) {
        if (!this.scale && Math.abs(across) > SWIPE_PIXELS) screen.step(across < 0 ? 1 : -1);
      } else if (pane.photo !== screen.current) screen.select(pane.photo);
      else this.to(this.scale ? 0 : 1, pane, event);
    };
    pane.stage.onwheel = (event) => {
      event.preventDefault();
      this.by(Math.exp(-event.deltaY / 400), pane, event);
    };
  },
};
