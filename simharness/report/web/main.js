// Shows what the address asks for: #scene=TOKEN&t=SECONDS, or the overview with the table's filters.

function start() {
  const [overviewElement, sceneElement] = ["overview", "scene"].map((id) => document.getElementById(id));
  const table = new SceneTable();
  let leaving = new AbortController();
  let scrolled = 0;

  async function route() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const [token, wasOverview] = [parameters.get("scene"), !overviewElement.hidden];
    leaving.abort();
    const { signal } = (leaving = new AbortController());
    if (wasOverview) scrolled = scrollY;
    if (token !== null) {
      const row = rowOfToken.get(token);
      const missing = [html("p", { class: "problem" }, `This page has no scene ${token}.`)];
      const elements =
        row === undefined ? missing : await sceneView(row, Number(parameters.get("t")) || 0, table, signal);
      if (signal.aborted) return;
      sceneElement.replaceChildren(...elements);
    }
    [overviewElement.hidden, sceneElement.hidden] = [token !== null, token === null];
    scrollTo(0, token === null ? scrolled : 0);
    if (token === null && table.filters.set(parameters)) {
      table.update();
      if (parameters.size) table.element.scrollIntoView({ behavior: "smooth" });
    }
  }

  startTheme();
  document.getElementById("labels").append(...page.labels.map((label) => html("li", {}, label)));
  overviewElement.append(...overview(table));
  table.update();
  addEventListener("hashchange", route);
  route();
}

start();
