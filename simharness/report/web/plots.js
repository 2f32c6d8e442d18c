// Speed and comfort over time, with the limits that HC sets.

const PLOT = { width: 320, height: 116, left: 34, right: 8, top: 8, bottom: 18 };

class SignalPlot {
  constructor(replay, index, seek) {
    const { name, unit, limits = [] } = replay.signals[index];
    const { width, height, left, right, top, bottom } = PLOT;
    const [first, last] = [-replay.history_steps, replay.steps];
    const all = [0, ...limits, ...replay.drives.flatMap((drive) => drive.signals[index])];
    const [least, most] = [all.reduce((a, b) => Math.min(a, b)), all.reduce((a, b) => Math.max(a, b), 1)];
    const room = (most - least) * 0.1;
    const x = (step) => left + ((width - left - right) * (step - first)) / (last - first);
    const y = (value) => top + ((height - top - bottom) * (most + room - value)) / (most - least + 2 * room);
    const level = (value, kind) => [
      svg("line", { class: kind, x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 4, y: y(value) + 3, class: "end" }, String(value).replace("-", "−")),
    ];
    this.curves = [...replay.drives].reverse().map((drive) => {
      const points = drive.signals[index].map((value, i) => `${x(first + i).toFixed(1)},${y(value).toFixed(1)}`);
      return svg("polyline", {
        class: drive.role,
        points: points.join(" "),
        style: { stroke: `var(--${drive.role})` },
      });
    });
    const every = 10 * Math.ceil(last / 80);
    const ticks = Array.from({ length: Math.floor(last / every) + 1 }, (_, n) => n * every);
    const onPointer = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      const across = ((event.clientX - box.left) * width) / box.width;
      if (event.buttons) seek(first + ((last - first) * (across - left)) / (width - left - right));
    };
    this.cursor = svg("line", { class: "cursor", y1: top, y2: height - bottom });
    this.readout = html("b");
    const chart = svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, onpointerdown: onPointer, onpointermove: onPointer },
      svg("rect", { class: "past", x: left, y: top, width: x(0) - left, height: height - top - bottom }),
      svg("text", { x: (left + x(0)) / 2, y: height - 4 }, x(0) - left > 56 && "history"),
      level(0, "axis"),
      limits.length ? limits.map((limit) => level(limit, "limit")) : level(Math.floor(most), "axis"),
      ticks.map((step) => svg("text", { x: x(step), y: height - 4 }, `${step / 10} s`)),
      this.curves,
      this.cursor,
    );
    this.element = html("figure", { class: "plot" }, html("figcaption", {}, capital(name), this.readout), chart);
    Object.assign(this, { x, index, unit, limits, first });
  }

  show(focus, step, isShown) {
    const value = focus.signals[this.index][Math.round(step) - this.first];
    this.readout.textContent = `${(Math.round(100 * value) / 100 + 0).toFixed(2).replace("-", "−")} ${this.unit}`;
    this.readout.className = value <= this.limits[0] || value >= this.limits[1] ? "over" : "";
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, this.x(step));
    for (const curve of this.curves) curve.style.display = isShown(curve.getAttribute("class")) ? "" : "none";
  }
}
