// The clock of a replay: a play button and a slider, with the infractions above it.

class Timeline {
  constructor(steps, onChange, signal) {
    Object.assign(this, { steps, onChange, step: 0, marks: [], request: null });
    this.button = html("button", { id: "play", title: "Play or pause (Space)", onclick: () => this.toggle() }, "▶");
    const range = { type: "range", id: "time", min: 0, max: steps, step: 1, value: 0, "aria-label": "Time" };
    this.slider = html("input", { ...range, oninput: () => this.seek(Number(this.slider.value)) });
    this.clock = html("output", { id: "clock" });
    this.flags = html("div", { class: "flags" });
    const track = html("div", { class: "track" }, this.flags, this.slider);
    this.element = html("div", { class: "timeline" }, this.button, track, this.clock);
    signal.addEventListener("abort", () => this.pause());
  }

  // Infractions at nearly the same time share a flag's place, side by side.
  setMarks(marks) {
    this.marks = marks.map((mark) => ({ ...mark, step: clamp(Math.round(mark.time / STEP_S), 0, this.steps) }));
    const clusters = [];
    for (const mark of this.marks) {
      if (clusters.length && mark.step - clusters.at(-1)[0].step < this.steps / 25) clusters.at(-1).push(mark);
      else clusters.push([mark]);
    }
    const flag = ({ metric, step, text, forgiven }) =>
      html(
        "button",
        { class: classes("flag", forgiven && "forgiven"), title: text, onclick: () => this.seek(step) },
        metric,
      );
    const placed = (cluster) =>
      html("span", { style: { left: `${(100 * cluster[0].step) / this.steps}%` } }, cluster.map(flag));
    this.flags.replaceChildren(...clusters.map(placed));
  }

  jump(direction) {
    const steps = this.marks.map((mark) => mark.step);
    const step =
      direction > 0
        ? (steps.find((s) => s > this.step) ?? steps[0])
        : (steps.findLast((s) => s < this.step) ?? steps.at(-1));
    if (step !== undefined) this.seek(step);
  }

  seek(step) {
    this.pause();
    this.show(Math.round(step));
  }

  show(step) {
    this.step = clamp(step, 0, this.steps);
    this.slider.value = Math.round(this.step);
    this.slider.style.setProperty("--done", `${(100 * this.slider.value) / this.steps}%`);
    this.clock.textContent = seconds(this.step * STEP_S);
    this.onChange(this.step);
  }

  toggle() {
    if (this.request !== null) return this.seek(this.step);
    const started = performance.now() - (this.step < this.steps ? this.step : 0) * STEP_S * 1e3;
    const tick = () => {
      this.request = requestAnimationFrame(tick);
      this.show((performance.now() - started) / 1e3 / STEP_S);
      if (this.step === this.steps) this.pause();
    };
    this.button.textContent = "❚❚";
    tick();
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.request = null;
    this.button.textContent = "▶";
  }
}
