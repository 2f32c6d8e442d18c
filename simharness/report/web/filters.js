// The controls above the table. Their state is kept in the address, so that a selection can be linked to.

class SceneFilters {
  constructor(onChange) {
    const changed = () => {
      history.replaceState(null, "", link(this.state()));
      onChange();
    };
    const menu = (name, label, options) => {
      const all = html("option", { value: "" }, `${label}: all`);
      const items = options.map(([value, text]) => html("option", { value }, text));
      return html("select", { name, "aria-label": label, onchange: changed }, all, items);
    };
    const scores = columns.filter(
      ({ kind, key, better }) => kind === "score" || (kind === "change" && key !== "change" && better),
    );
    const categories = columns.filter((column) => column.names && !column.hidden);
    this.controls = [
      html("input", { type: "search", name: "find", placeholder: "Find a token or a log", oninput: changed }),
      scores.length > 0 &&
        menu(
          "lost",
          "Lost",
          scores.map(({ key, label }) => [key, `Lost ${label}`]),
        ),
      ...categories.map(({ key, label, names }) =>
        menu(
          key,
          label,
          names.map((name) => [name, name]),
        ),
      ),
      menu("replay", "Replay", [["yes", "With a replay"]]),
    ].filter(Boolean);
    const clear = () => {
      this.set(new URLSearchParams());
      changed();
    };
    this.element = html("div", { class: "filters" }, this.controls, html("button", { onclick: clear }, "Clear"));
  }

  state() {
    return Object.fromEntries(this.controls.filter((control) => control.value).map(({ name, value }) => [name, value]));
  }

  // Returns whether that changed anything.
  set(parameters) {
    const before = link(this.state());
    for (const control of this.controls) {
      control.value = parameters.get(control.name) ?? "";
      if (control.selectedIndex < 0) control.value = "";
    }
    return link(this.state()) !== before;
  }

  matchingRows() {
    const tests = Object.entries(this.state()).map(([name, value]) => this.test(name, value));
    return tokens.map((_, row) => row).filter((row) => tests.every((test) => test(row)));
  }

  test(name, value) {
    if (name === "replay") return hasReplay;
    if (name === "lost") {
      const { kind, values, better } = columnNamed(value);
      return (row) => values[row] !== null && (kind === "change" ? values[row] * better < 0 : values[row] < 1);
    }
    if (name === "find") {
      const worded = columns.filter(({ kind }) => kind === "text" || kind === "category");
      this.texts ??= tokens.map((_, row) =>
        worded
          .map((column) => valueOf(column, row))
          .join(" ")
          .toLowerCase(),
      );
      const words = value.toLowerCase().split(/\s+/);
      return (row) => words.every((word) => this.texts[row].includes(word));
    }
    const column = columnNamed(name);
    return (row) => valueOf(column, row) === value;
  }
}
