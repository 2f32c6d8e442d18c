// The first view: the scores, charts of where they were lost, and the table.

function overview(table) {
  const charts = { bars: barChart, interval: intervalChart, groups: groupsChart, grid: stressGrid };
  const { label, text, note } = page.headline;
  const headline = html("div", { class: "headline" }, html("h2", {}, label), html("b", {}, text), html("p", {}, note));
  const tiles = html("div", { class: "tiles" }, page.tiles.map(tile));
  const notes = html(
    "ul",
    { class: "notes" },
    page.notes.map((line) => html("li", {}, line)),
  );
  return [
    page.problems.map((problem) => html("p", { class: "problem", role: "alert" }, problem)),
    html("section", { class: "panel scores" }, headline, tiles, notes),
    html(
      "div",
      { class: "charts" },
      page.panels.map((chart) => charts[chart.type](chart)),
    ),
    table.element,
  ].flat();
}

function tile({ label, title, text, share, note, filter }) {
  return html(
    "a",
    { class: "tile", href: filter && link(filter), title },
    html("h3", {}, label),
    html("b", {}, text),
    html(
      "span",
      { class: classes("meter", share === null && "blank") },
      html("i", { class: "plain", style: { width: `${100 * (share ?? 0)}%` } }),
    ),
    html("small", {}, title),
    html("small", {}, note),
  );
}

function barChart({ title, hint, bars, empty, signed: isSigned }) {
  const longest = Math.max(...bars.map((bar) => Math.abs(bar.size)), 1e-9);
  const rows = bars.map(({ label, size, text, note, filter }) => {
    const tone = isSigned ? (size > 0 ? "good" : "bad") : "plain";
    const fill = html("i", { class: tone, style: { width: `${(100 * Math.abs(size)) / longest}%` } });
    const parts = [html("span", { class: "label" }, label), html("b", {}, text), html("small", {}, note)];
    return html(
      "a",
      { class: "bar", href: filter && link(filter), title: label },
      parts,
      html("span", { class: "meter" }, fill),
    );
  });
  return panel(title, hint, {}, rows.length ? rows : html("p", { class: "empty" }, empty));
}

function intervalChart({ title, hint, interval, value }) {
  if (!interval) return panel(title, "", {}, html("p", { class: "empty" }, "There is no interval. The notes say why."));
  const [low, high] = interval;
  const [least, most] = [Math.min(low, 0), Math.max(high, 0)];
  const x = (share) => 30 + (240 * (share - least)) / (most - least || 1);
  const tone = low > 0 ? "good" : high < 0 ? "bad" : "plain";
  const answer = { good: "Yes: the second is better.", bad: "Yes: the second is worse.", plain: "It may be chance." };
  const chart = svg(
    "svg",
    { viewBox: "0 0 300 110", class: `interval ${tone}`, role: "img", "aria-label": hint },
    svg("line", { class: "axis", x1: x(0), x2: x(0), y1: 22, y2: 90 }),
    svg("text", { x: x(0), y: 104 }, "no change"),
    svg("rect", { x: x(low), width: x(high) - x(low), y: 44, height: 16, rx: 8 }),
    svg("circle", { cx: x(value), cy: 52, r: 6 }),
    svg("text", { x: x(value), y: 34, class: "strong" }, signed(value, 2)),
    svg("text", { x: (x(low) + x(high)) / 2, y: 78 }, `${signed(low, 2)} to ${signed(high, 2)}`),
  );
  return panel(title, hint, {}, html("p", { class: "answer" }, answer[tone]), chart);
}
