// Ties a map, a time line and a legend together, and answers the keyboard.

const KEYS = "Space plays · ← → step · I next infraction · + − zoom · F fit · J K next and previous scene · Esc back";

class Player {
  // `layers` are pairs of a colour's name and a label. `draw` is given a Pen, and `onShow` follows every change.
  constructor({ steps, paths, layers, draw, describe, onShow }, signal) {
    this.hidden = new Set();
    this.isShown = (name) => !this.hidden.has(name);
    this.view = new MapView(paths, draw, { signal, describe });
    this.timeline = new Timeline(steps, () => this.refresh(), signal);
    this.onShow = onShow;
    const toggle = (name) => (event) => {
      if (!this.hidden.delete(name)) this.hidden.add(name);
      event.currentTarget.ariaPressed = this.isShown(name);
      this.refresh();
    };
    const entries = layers.map(([name, label]) =>
      html(
        "button",
        { "aria-pressed": "true", onclick: toggle(name) },
        html("i", { class: name, style: { "--own": `var(--${name})` } }),
        label,
      ),
    );
    const button = (text, title, onclick) => html("button", { title, onclick }, text);
    this.view.element.append(
      html("div", { class: "legend" }, entries),
      html(
        "div",
        { class: "zoom" },
        button("+", "Zoom in (+)", () => this.view.zoom(1.4)),
        button("−", "Zoom out (−)", () => this.view.zoom(1 / 1.4)),
        button("⤢", "Fit (F)", () => this.view.fit()),
      ),
    );
    addEventListener("keydown", (event) => this.onKey(event), { signal });
  }

  get step() {
    return this.timeline.step;
  }

  refresh() {
    this.view.redraw();
    this.onShow?.();
  }

  onKey(event) {
    const { timeline, view } = this;
    const stride = event.shiftKey ? 10 : 1;
    const action = {
      " ": () => timeline.toggle(),
      arrowleft: () => timeline.seek(this.step - stride),
      arrowright: () => timeline.seek(this.step + stride),
      home: () => timeline.seek(0),
      end: () => timeline.seek(timeline.steps),
      i: () => timeline.jump(event.shiftKey ? -1 : 1),
      "+": () => view.zoom(1.4),
      "=": () => view.zoom(1.4),
      "-": () => view.zoom(1 / 1.4),
      f: () => view.fit(),
    }[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // The map beside whatever else there is to say, above the time line.
  stage(...beside) {
    const parts = [
      this.view.element,
      html("aside", {}, beside),
      this.timeline.element,
      html("p", { class: "hint keys" }, KEYS),
    ];
    return html("section", { class: "panel stage" }, parts);
  }
}

function describeAgent(agents, step, x, y) {
  const isUnder = ({ pose, size }) => Math.hypot(pose[0] - x, pose[1] - y) < Math.max(size[0] / 2, 0.8);
  const agent = agentsAt(agents, step).find(isUnder);
  return agent && `${agent.kind} ${agent.id}`;
}
