// A canvas that looks down on a scene, with the starting direction up. It pans and zooms.

const LEAST_VIEW_M = 34;
const ZOOM_RANGE = [1.5, 200]; // pixels per metre

class MapView {
  // It first shows all of `paths`, which are lists of poses. `draw` is given a Pen.
  constructor(paths, draw, { isFixed = false, signal, describe } = {}) {
    Object.assign(this, { paths, draw, describe });
    this.canvas = html("canvas", { role: "img", "aria-label": "The scene from above" });
    this.ruler = html("span", { class: "ruler" });
    this.element = html("div", { class: classes("map", !isFixed && "movable") }, this.canvas, this.ruler);
    const observer = new ResizeObserver(() => (this.isMoved ? this.redraw() : this.fit()));
    observer.observe(this.element);
    signal?.addEventListener("abort", () => observer.disconnect());
    themeEvents.addEventListener("change", () => this.redraw(), { signal });
    if (!isFixed) this.listen();
  }

  fit() {
    const [xs, ys] = [0, 1].map((axis) =>
      (this.paths.length ? this.paths : [[0, 0]]).flatMap((poses) => poses.filter((_, i) => i % 3 === axis)),
    );
    const [[lowX, highX], [lowY, highY]] = [xs, ys].map((all) => [
      all.reduce((a, b) => Math.min(a, b)) / 100,
      all.reduce((a, b) => Math.max(a, b)) / 100,
    ]);
    const { clientWidth: width, clientHeight: height } = this.element;
    const scale = Math.min(height / Math.max(highX - lowX + 24, LEAST_VIEW_M), width / (highY - lowY + 14));
    Object.assign(this, { x: (lowX + highX) / 2 + 2, y: (lowY + highY) / 2, scale, isMoved: false });
    this.redraw();
  }

  // Where a point of the canvas lies in the scene.
  place(left, top) {
    const { clientWidth: width, clientHeight: height } = this.element;
    return [this.x - (top - height / 2) / this.scale, this.y - (left - width / 2) / this.scale];
  }

  centre(x, y) {
    Object.assign(this, { x, y, isMoved: true });
    this.redraw();
  }

  zoom(factor, [x, y] = [this.x, this.y]) {
    const shrink = this.scale / clamp(this.scale * factor, ...ZOOM_RANGE);
    this.scale /= shrink;
    this.centre(x + (this.x - x) * shrink, y + (this.y - y) * shrink);
  }

  listen() {
    const canvas = this.canvas;
    let held = null;
    canvas.addEventListener("pointerdown", (event) => {
      held = this.place(event.offsetX, event.offsetY);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("lostpointercapture", () => (held = null));
    canvas.addEventListener("pointermove", (event) => {
      const [x, y] = this.place(event.offsetX, event.offsetY);
      if (held) this.centre(this.x + held[0] - x, this.y + held[1] - y);
      else canvas.title = this.describe?.(x, y) ?? "";
    });
    canvas.addEventListener("dblclick", () => this.fit());
    const onWheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.04 : 0.0015)), this.place(event.offsetX, event.offsetY));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  redraw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !this.scale) return;
    const [ratio, context] = [devicePixelRatio, this.canvas.getContext("2d")];
    Object.assign(this.canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
    const k = this.scale * ratio;
    context.setTransform(0, -k, -k, 0, (width * ratio) / 2 + k * this.y, (height * ratio) / 2 + k * this.x);
    this.draw(new Pen(context, this.scale));
    const metres = [0.2, 0.5, 1, 2, 5, 10, 20, 50].find((length) => length * this.scale >= 40) ?? 50;
    this.ruler.style.width = `${metres * this.scale}px`;
    this.ruler.textContent = `${metres} m`;
  }
}
