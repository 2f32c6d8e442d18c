// The view of one scene. All that it starts ends when `signal` is aborted.

async function sceneView(row, time, table, signal) {
  const replay = hasReplay(row) ? await unpacked(`replay-${row}`) : null;
  const details = replay ? null : (await unpacked("details"))[row];
  if (signal.aborted) return [];
  const { player, elements } = replay
    ? (replay.fans ? fanView : driveView)(replay, signal)
    : { elements: withoutReplay(row, details) };
  player?.timeline.seek(time / STEP_S);
  return [sceneHeading(row, table, player, signal), elements, groupPanel(row)].flat().filter(Boolean);
}

function withoutReplay(row, details) {
  const option = html("code", {}, `--scene ${shellWord(tokens[row])}`);
  const text = `This page holds no replay of this scene. To add one, give simharness ${page.command} the option `;
  const advice = !details[0].error && html("p", { class: "hint" }, text, option);
  return [html("section", { class: "panel findings" }, findingsList(details), advice)];
}

const shellWord = (text) => (/^[\w.+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function sceneHeading(row, table, player, signal) {
  const [previous, next] = [-1, 1].map((direction) => table.neighbour(row, direction));
  const go = (id, text, href) => html("a", { id, class: "button", href, "aria-disabled": !href && "true" }, text);
  const moves = {
    escape: go("back", "← All scenes", link(table.filters.state())),
    k: go("previous", "Previous", previous !== undefined && sceneLink(previous)),
    j: go("next", "Next", next !== undefined && sceneLink(next)),
  };
  const onKey = (event) => event.ctrlKey || event.metaKey || event.altKey || moves[event.key.toLowerCase()]?.click();
  addEventListener("keydown", onKey, { signal });
  const copy = async ({ currentTarget: button }) => {
    history.replaceState(
      null,
      "",
      link({ scene: tokens[row], ...(player && { t: (player.step * STEP_S).toFixed(1) }) }),
    );
    const copying = navigator.clipboard?.writeText(location.href) ?? Promise.reject();
    button.textContent = await copying.then(
      () => "Copied",
      () => "See the address bar",
    );
    setTimeout(() => (button.textContent = "Copy link"), 1500);
  };
  const [worded, numbered] = [true, false].map((isText) =>
    columns.slice(1).filter(({ kind }) => ["text", "category"].includes(kind) === isText),
  );
  const labels = worded
    .filter((column) => !["None", "Scored", tokens[row]].includes(valueOf(column, row)))
    .map((column) => html("li", { title: column.label }, valueOf(column, row)));
  const scores = numbered.map((column) =>
    html(
      "div",
      { title: column.title },
      html("small", {}, column.label),
      html("span", { class: column.kind }, cell(column, row)),
    ),
  );
  return html(
    "header",
    { class: "scene-heading" },
    html("nav", {}, moves.escape, html("span"), moves.k, moves.j, html("button", { onclick: copy }, "Copy link")),
    html("div", {}, html("h2", {}, tokens[row]), html("ul", { class: "chips" }, labels)),
    html("div", { class: "scene-scores" }, scores),
  );
}
