// The table of scenes. Only the rows in view exist as elements, so its length does not matter.

const ROW_PX = 34;
const SPARE_ROWS = 6;
const COLUMN_PX = { text: 170, category: 96, total: 96, score: 46, change: 54, metres: 72, rate: 72 };
const STRETCH = { text: "1.6fr", category: "1fr" };

function cell(column, row) {
  const value = valueOf(column, row);
  if (column === columns[0]) return [html("i", { class: "play-mark" }, hasReplay(row) && "▶"), value];
  if (value == null) return html("span", { class: "faint" }, "–");
  if (column.kind === "total") {
    const fill = html("i", { class: grade(value), style: { width: `${100 * value}%` } });
    return [html("b", {}, percent(value)), html("span", { class: "meter" }, fill)];
  }
  if (column.kind === "score") {
    if (value >= 1) return html("span", { class: "faint" }, "100");
    return html("span", { class: classes("pill", value < 0.8 && grade(value)) }, percent(Math.min(value, 0.99), 0));
  }
  if (column.kind === "change") {
    if (Math.abs(value) < 5e-4) return html("span", { class: "faint" }, "·");
    const text = column.in_metres ? signed(value / 100, 2) : signed(value, Math.abs(value) < 0.9995 ? 1 : 0);
    return html("span", { class: `pill ${["bad", "", "good"][Math.sign(value) * column.better + 1]}` }, text);
  }
  if (column.kind === "metres") return `${value.toFixed(2)} m`;
  if (column.kind === "rate") return html("span", { class: !value && "faint" }, percent(value));
  return html("span", { class: value === "None" && "faint", title: value }, value);
}

class SceneTable {
  constructor() {
    this.shown = columns.filter((column) => !column.hidden);
    this.filters = new SceneFilters(() => this.update());
    this.sort = { column: columnNamed(page.table.sort), sign: page.table.descending ? -1 : 1 };
    this.headings = this.shown.map((column) => {
      const properties = { role: "columnheader", class: column.kind, title: column.title };
      return html("button", { ...properties, onclick: () => this.sortBy(column) }, column.label);
    });
    this.body = html("div", { class: "rows", role: "rowgroup" });
    const least = this.shown.map(({ kind, label }) => Math.max(COLUMN_PX[kind], label.length > 3 ? 76 : 0));
    const widths = this.shown.map(({ kind }, index) => `minmax(${least[index]}px, ${STRETCH[kind] ?? "0px"})`);
    const style = { "--columns": widths.join(" "), "--least": `${least.reduce((sum, px) => sum + px + 6, 6)}px` };
    this.scroller = html(
      "div",
      { class: "table", role: "table", style, onscroll: () => this.draw() },
      html("div", { class: "row head", role: "row" }, this.headings),
      this.body,
    );
    this.count = html("span", { id: "count", role: "status" });
    this.element = panel("Scenes", this.count, { id: "scenes" }, this.filters.element, this.scroller);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  sortBy(column) {
    this.sort = { column, sign: column === this.sort.column ? -this.sort.sign : 1 };
    this.update();
  }

  update() {
    const { column, sign } = this.sort;
    const values = column.values;
    const replayed = tokens.map((_, row) => hasReplay(row));
    const order = (a, b) =>
      (values[a] === null) - (values[b] === null) || sign * ((values[a] > values[b]) - (values[a] < values[b]));
    this.rows = this.filters.matchingRows().sort((a, b) => order(a, b) || replayed[b] - replayed[a]);
    this.headings.forEach((heading, index) => {
      heading.ariaSort = this.shown[index] !== column ? "none" : sign > 0 ? "ascending" : "descending";
    });
    this.count.textContent = `${this.rows.length.toLocaleString("en")} of ${tokens.length.toLocaleString("en")}`;
    this.body.style.height = `${this.rows.length * ROW_PX}px`;
    this.scroller.scrollTop = 0;
    this.first = null;
    this.draw();
  }

  draw() {
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_PX) - SPARE_ROWS, 0);
    if (first === this.first || !this.rows) return;
    this.first = first;
    const visible = this.rows.slice(first, first + Math.ceil(screen.height / ROW_PX) + 2 * SPARE_ROWS);
    const elements = visible.map((row, index) => {
      const cells = this.shown.map((column) => html("span", { class: column.kind, role: "cell" }, cell(column, row)));
      const top = `${(first + index) * ROW_PX}px`;
      return html("a", { class: "row", role: "row", href: sceneLink(row), style: { top } }, cells);
    });
    this.body.replaceChildren(...elements);
  }

  // The nearest row in the table's present order, preferably one with a replay.
  neighbour(row, direction) {
    const position = this.rows.indexOf(row);
    const ahead = direction > 0 ? this.rows.slice(position + 1) : this.rows.slice(0, Math.max(position, 0)).reverse();
    return ahead.find(hasReplay) ?? ahead[0];
  }
}
