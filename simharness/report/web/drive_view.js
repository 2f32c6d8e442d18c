// The replay of a drive: the player, the camera, the findings and the plots.

function driveView(replay, signal) {
  const playable = replay.drives.filter((drive) => drive.plans);
  let focus = playable[0];
  const image = html("img", { id: "camera", alt: "The front cameras, with the plan drawn in" });
  const caption = html("figcaption");
  const camera = html("figure", { class: "camera", hidden: !focus.frames }, image, caption);
  const plots = replay.signals.map((_, index) => new SignalPlot(replay, index, (step) => player.timeline.seek(step)));
  let shownFrame = null;

  function showCamera() {
    const source = focus.frames ? focus : playable[0];
    const frame = source.frames?.findLast((one) => one.step <= player.step);
    if (!frame) return;
    if (frame !== shownFrame) image.src = `data:image/jpeg;base64,${(shownFrame = frame).image}`;
    caption.textContent = `At ${seconds(frame.step * STEP_S)}: ${source.camera}${source === focus ? "" : " (the original drive)"}`;
  }

  const drives = replay.drives.map(({ role, label }) => [role, label]);
  const player = new Player(
    {
      steps: replay.steps,
      paths: playable.map((drive) => drive.poses),
      layers: [["plan", "Plan"], ...drives, ["centerline", "Centerline"], ["route", "Route"]],
      draw(pen) {
        drawMap(pen, replay.map, player.isShown);
        drawLights(pen, replay.lights, player.step);
        drawDrives(pen, replay, focus, player.step, player.isShown);
      },
      describe: (x, y) => describeAgent(focus.agents ?? playable[0].agents, player.step, x, y),
      onShow() {
        showCamera();
        for (const plot of plots) plot.show(focus, player.step, player.isShown);
      },
    },
    signal,
  );

  const choices = playable.map((drive) => html("button", { onclick: () => setFocus(drive) }, drive.label));
  function setFocus(drive) {
    focus = drive;
    choices.forEach((choice, index) => (choice.ariaPressed = playable[index] === focus));
    player.timeline.setMarks(focus.marks ?? []);
    player.timeline.show(player.step);
  }
  const withRole = (role) => playable.find((drive) => drive.role === role) ?? playable[0];
  const actions = {
    seek(time, side) {
      setFocus(withRole(side > 0 ? "before" : "tracked"));
      player.timeline.seek(time / STEP_S);
    },
    showAlternative() {
      setFocus(withRole("alternative"));
      player.timeline.seek(0);
      player.timeline.toggle();
    },
  };
  if (choices.length > 1) player.view.element.append(html("div", { class: "choices" }, choices));
  setFocus(focus);
  const hint = "Dashed red lines are the limits of history comfort, which also judges the 1.5 s before the scene.";
  const elements = [
    player.stage(camera, html("div", { class: "findings" }, findingsList(replay.findings, actions))),
    panel(
      "Speed and comfort",
      hint,
      {},
      html(
        "div",
        { class: "plots" },
        plots.map((plot) => plot.element),
      ),
    ),
  ];
  return { player, elements };
}
