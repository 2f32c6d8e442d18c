// The words beside a scene. Without a player, `seek` and `showAlternative` are absent.

function findingsList(sides, { seek, showAlternative } = {}) {
  return sides.map(({ label, error, cards, search, notes = [] }, side) => [
    label && (error || cards) && html("h3", { class: "side" }, label),
    error &&
      html("div", { class: "card" }, html("header", {}, html("b", {}, "It ended in an error")), html("pre", {}, error)),
    !error && cards?.length === 0 && html("p", { class: "empty" }, "Nothing was lost."),
    cards?.map((card) => infractionCard(card, seek && (() => seek(card.time, side)))),
    search && searchCard(search, showAlternative),
    notes.map((note) => html("p", { class: "hint" }, note)),
  ]);
}

function infractionCard({ metric, title, time, cost, badge, lines: [message, ...more] }, onclick) {
  const costText = !cost ? "forgiven" : Number(cost) ? `−${cost} points` : "under 0.1 points";
  const heading = html(
    "header",
    {},
    html("span", { class: classes("flag", !cost && "forgiven") }, metric),
    html("b", {}, title),
    html("span", { class: "faint" }, `at ${seconds(time)}`),
    badge && html("span", { class: "pill fair" }, badge),
    html("span", { class: classes("cost", !cost && "faint") }, costText),
  );
  const body = [html("p", {}, message), html("p", { class: "hint" }, more.join(" "))];
  return html(onclick ? "button" : "div", { class: "card infraction", ...(onclick && { onclick }) }, heading, body);
}

function searchCard({ text, found }, onclick) {
  const heading = html("header", {}, html("b", {}, found ? "What would have passed" : "Nothing nearby passes"));
  if (found && onclick) heading.append(html("button", { class: "cost", onclick }, "Watch it"));
  return html("div", { class: classes("card search", found && "found") }, heading, html("p", {}, text));
}
