// The replay of a continuation: the log, the fan of samples, and the histograms behind each likelihood.

function fanView(replay, signal) {
  const { scored, fans } = replay;
  const agentNamed = new Map(replay.agents.map((agent) => [agent.id, agent]));
  let chosen = null; // the id of a scored agent
  const sampleCount = Object.values(fans[0].samples)[0].length;
  const picker = html("input", {
    type: "range",
    id: "sample",
    min: 0,
    max: sampleCount,
    value: 0,
    oninput: () => player.refresh(),
  });
  const pickerText = html("output");
  const histograms = fans[0].histograms.map((_, index) => new HistogramPlot(fans, index));
  const player = new Player(
    {
      steps: replay.steps,
      paths: scored.map((id) => agentNamed.get(id).poses),
      layers: [["human", "Log"], ...fans.map(({ role, label }) => [role, label]), ["faint", "Agents not scored"]],
      draw(pen) {
        drawMap(pen, replay.map);
        drawLights(pen, replay.lights, player.step);
        drawFans(pen, replay, { step: player.step, isShown: player.isShown, chosen, sample: picker.value - 1 });
      },
      describe: (x, y) => describeAgent(replay.agents, player.step, x, y),
      onShow() {
        pickerText.textContent =
          picker.value === "0" ? "the log" : `sample ${picker.value} of ${sampleCount}, best fit first`;
      },
    },
    signal,
  );

  function choose(id) {
    chosen = id;
    rows.forEach((row, index) => (row.ariaPressed = [null, ...scored][index] === id));
    for (const histogram of histograms) histogram.show(scored.indexOf(id) + 1);
    player.view.paths = (id === null ? scored : [id]).map((one) => agentNamed.get(one).poses);
    if (id !== null) player.view.paths.push(...fans.flatMap((fan) => fan.samples[id]));
    player.view.fit();
  }
  const figures = (index) =>
    [0, 1, 2, 3].map((column) => {
      const values = fans.map((fan) => fan.agents[index][column]).reverse();
      const texts = values.map((value) => (column ? value : (value?.toFixed(2) ?? "–")));
      return html("span", { class: column > 0 && (values.at(-1) ? "over" : "faint") }, texts.join(" → "));
    });
  const rows = [null, ...scored].map((id, index) => {
    const agent = agentNamed.get(id);
    const name = agent ? `${agent.is_ego ? "ego" : agent.kind} ${id}` : "All scored agents";
    return html(
      "button",
      { class: "agent", onclick: () => choose(id) },
      html("b", {}, name),
      agent && figures(index - 1),
    );
  });
  const headings = ["", "minADE, m", "Collides", "Off road", "Runs red"].map((text) => html("span", {}, text));
  const agentsHint = `Counts are of ${fans[0].count} samples. Choose an agent to see its own fan and histograms.`;
  const histogramsHint =
    "Bars are the samples, and dots the log. A likelihood is high where the dots stand on tall bars.";
  const beside = html(
    "div",
    { class: "findings" },
    replay.notes.map((note) => html("p", { class: "problem" }, note)),
    html("label", { class: "card picker" }, html("span", {}, "The boxes follow ", pickerText), picker),
    html("div", {}, html("div", { class: "agent hint" }, headings), rows),
    html("p", { class: "hint" }, agentsHint),
    html("h3", { class: "side" }, "Likelihoods"),
    html("p", { class: "hint" }, histogramsHint),
    html(
      "div",
      { class: "plots histograms" },
      histograms.map((histogram) => histogram.element),
    ),
  );
  choose(null);
  return { player, elements: [player.stage(beside)] };
}

// A sample has a pose for each of `frames`, which are steps.
function samplePose(poses, frames, step) {
  const before = Math.min(
    frames.findLastIndex((frame) => frame <= step),
    frames.length - 2,
  );
  return poseAt(poses, before + (step - frames[before]) / (frames[before + 1] - frames[before]));
}

// With `sample` under 0, the boxes follow the log.
function drawFans(pen, { agents, scored, fans }, { step, isShown, chosen, sample }) {
  const stressed = chosen === null ? scored : [chosen];
  const visible = fans.filter((fan) => isShown(fan.role)).reverse();
  if (isShown("faint")) {
    const others = Object.entries(fans[0].samples).filter(([id]) => !stressed.includes(id));
    for (const poses of others.flatMap(([, samples]) => samples)) pen.line(poses, 3, { colour: "faint", opacity: 0.1 });
  }
  for (const { role, samples } of visible) {
    for (const poses of stressed.flatMap((id) => samples[id]))
      pen.line(poses, 3, { colour: role, width: role === "before" ? 3 : 1.4, opacity: 0.3 });
  }
  const sampled = ({ id }) => fans[0].samples[id] && samplePose(fans[0].samples[id][sample], fans[0].frames, step);
  const boxes =
    sample < 0
      ? agentsAt(agents, step)
      : agents.map((agent) => ({ ...agent, pose: sampled(agent) })).filter(({ pose }) => pose);
  for (const agent of boxes) drawAgent(pen, agent, stressed.includes(agent.id) && "ink");
  for (const { id, poses } of agents) {
    if (isShown("human") && stressed.includes(id)) pen.line(poses, 3, { colour: "human", ...PATH_STYLES.human });
  }
  for (const { role, samples, frames } of visible) {
    for (const poses of stressed.flatMap((id) => samples[id]))
      pen.dot(...samplePose(poses, frames, step), 2.2, { colour: role, opacity: 0.8 });
  }
}
