// A stress test's grids, each beside the paths that its variants drove.

const OUTCOME_TONES = { passed: "good", failed: "bad", "no way out": "fair", "bad start": "void", error: "error" };

function stressGrid({ title, hint, rows, columns: across, outcomes, map, cells }) {
  const driven = cells.filter((one) => one.poses);
  let pointed = null;
  const view = new MapView(
    driven.map((one) => one.poses),
    (pen) => {
      drawMap(pen, map);
      for (const one of [...driven].sort((a, b) => (b.outcome === "passed") - (a.outcome === "passed"))) {
        pen.line(one.poses, 3, { colour: OUTCOME_TONES[one.outcome], width: 1.4, opacity: pointed ? 0.15 : 0.7 });
        pen.dot(...poseAt(one.poses, Infinity), 2.2, {
          colour: OUTCOME_TONES[one.outcome],
          opacity: pointed ? 0.2 : 1,
        });
      }
      if (pointed?.poses) pen.line(pointed.poses, 3, { colour: OUTCOME_TONES[pointed.outcome], width: 3.5 });
    },
    { isFixed: true },
  );
  const point = (one) => () => {
    pointed = one;
    view.redraw();
  };
  const number = (value) => html("span", { class: "tick" }, String(value).replace("-", "−"));
  const squares = cells.map((one, index) => [
    index % across.values.length === 0 && number(rows.values[index / across.values.length]),
    html(
      "a",
      {
        class: `square ${OUTCOME_TONES[one.outcome]}`,
        href: sceneLink(one.row),
        title: capital(outcomes[one.outcome]),
        onpointerenter: point(one),
        onpointerleave: point(null),
      },
      one.text,
    ),
  ]);
  const grid = html(
    "div",
    { class: "heat" },
    html("small", { class: "down" }, `${rows.name} (${rows.unit})`),
    html(
      "div",
      { class: "squares", style: { "--across": across.values.length } },
      squares,
      html("span"),
      across.values.map(number),
    ),
    html("small", { class: "across" }, `${across.name} (${across.unit})`),
  );
  const key = Object.keys(outcomes)
    .filter((name) => cells.some((one) => one.outcome === name))
    .map((name) => html("li", {}, html("i", { class: `square ${OUTCOME_TONES[name]}` }), outcomes[name]));
  const body = html("div", { class: "stress" }, grid, view.element);
  return panel(title, hint, { class: "half" }, body, html("ul", { class: "key" }, key));
}
