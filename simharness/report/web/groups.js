// Two-stage runs: where each group's second-stage scenes start, and their weights and scores.

const groupOfRow = new Map(
  page.groups.flatMap((group) => [group.row, ...group.starts.map(({ row }) => row)].map((row) => [row, group])),
);
const totalOf = (row) => columnNamed("epdms").values[row];
const stagesText = (group) => `${percent(group.stage_one)} × ${percent(group.stage_two)} = ${percent(group.product)}`;

function groupsChart({ title, hint }) {
  const cards = [...page.groups]
    .sort((a, b) => a.product - b.product)
    .map((group) => {
      const name = html("a", { href: sceneLink(group.row) }, tokens[group.row]);
      const note = html("small", {}, stagesText(group));
      return html("div", { class: "group" }, startsPlot(group), name, note);
    });
  const key =
    " A dot is a second-stage start: its area is its weight, and its colour its score. The cross is the plan's end.";
  return panel(title, hint + key, { class: "wide" }, html("div", { class: "groups" }, cards));
}

// Forward is up. The plan's end is the origin.
function startsPlot(group, current) {
  const reach = Math.max(2, ...group.starts.flatMap(({ place }) => place.map(Math.abs)));
  const scale = 38 / reach;
  const dots = [...group.starts]
    .sort((a, b) => b.weight - a.weight)
    .map(({ row, weight, place: [forward, left] }) => {
      const dot = { cx: -left * scale, cy: -forward * scale, r: 1.8 + 9 * Math.sqrt(weight) };
      const about = svg("title", {}, `${tokens[row]}: weight ${weight.toFixed(3)}, EPDMS ${percent(totalOf(row))}`);
      const circle = svg(
        "circle",
        { ...dot, class: classes(grade(totalOf(row)), row === current && "current") },
        about,
      );
      return svg("a", { href: sceneLink(row) }, circle);
    });
  return svg(
    "svg",
    { viewBox: "-50 -50 100 100", class: "starts" },
    dots,
    svg("path", { class: "cross", d: "M-4 0H4M0 -4V4" }),
    svg("path", { class: "axis", d: `M-47 46h${scale}` }),
    svg("text", { x: -45 + scale, y: 48 }, "1 m"),
    group.uniform_weights && svg("text", { x: -47, y: -42 }, "uniform weights"),
  );
}

function groupPanel(row) {
  const group = groupOfRow.get(row);
  if (!group) return null;
  const line = (own, label, weight) =>
    html(
      "a",
      { class: classes("start", own === row && "current"), href: sceneLink(own) },
      html("span", {}, tokens[own]),
      html("span", { class: "faint" }, label),
      html("span", {}, weight),
      html("span", { class: `pill ${grade(totalOf(own))}` }, percent(totalOf(own))),
    );
  const lines = [...group.starts]
    .sort((a, b) => b.weight - a.weight)
    .map(({ row: own, weight, place }) =>
      line(own, `starts ${Math.hypot(...place).toFixed(2)} m from the plan's end`, `weight ${weight.toFixed(3)}`),
    );
  const uniform = group.uniform_weights ? " No start lies near the plan's end, so the weights are uniform." : "";
  const hint = `Stage one times weighted stage two: ${stagesText(group)}.${uniform}`;
  const list = html("div", {}, line(group.row, "stage one", ""), lines);
  return panel("Its group", hint, { id: "group" }, html("div", { class: "beside" }, startsPlot(group, row), list));
}
