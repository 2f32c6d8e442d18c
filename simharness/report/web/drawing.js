// What a scene looks like from above.

const STEPS_PER_FRAME = 5;
const PATH_STYLES = {
  reference: { width: 2, dash: [2, 6] },
  human: { width: 2, dash: [8, 6] },
  before: { width: 3 },
  alternative: { width: 3 },
  steering: { width: 3 },
  tracked: { width: 3.5 },
};
const AGENT_COLOURS = { vehicle: "vehicle", pedestrian: "pedestrian", bicycle: "pedestrian" };
const PLACELESS = ["EP", "EC"];

function drawMap(pen, map, isShown = () => true) {
  const metres = (length) => length * pen.scale;
  pen.context.save();
  pen.context.clip(traced(new Path2D(), map.window[0], 2)); // the page holds only part of what lies beyond
  pen.layer(map.window, { colour: "ground", fill: true });
  pen.layer(map.walkways, { colour: "walkway", fill: true });
  pen.layer(map.paved, { colour: "paved", fill: true });
  // The fill covers all of the outline but the drivable area's own edge.
  pen.layer(map.road, { colour: "kerb", width: 3.6 });
  pen.layer(map.road, { colour: "road", width: 1 });
  pen.layer(map.road, { colour: "road", fill: true });
  pen.layer(map.lane_lines, { colour: "road", width: metres(4.2) }); // a continuation's map has lines, not areas
  pen.layer(map.road_edges, { colour: "kerb", width: 1.5 });
  if (isShown("route")) pen.layer(map.route, { colour: "route", fill: true });
  pen.layer(map.lanes, { colour: "paint", opacity: 0.35 });
  pen.layer(map.crosswalks, { colour: "paint", fill: true, opacity: 0.3 });
  pen.layer(map.stop_lines, { colour: "paint", fill: true, opacity: 0.6 });
  pen.layer(map.solid_lines, { colour: "paint", width: metres(0.12) });
  pen.layer(map.dashed_lines, { colour: "paint", width: metres(0.12), dash: [3, 4.5].map(metres), cap: "butt" });
  if (isShown("centerline")) pen.layer(map.centerline, { colour: "centerline", width: 1.2 });
  pen.context.restore();
}

function drawLights(pen, lights, step) {
  for (const { line, red, on_route: isOnRoute } of lights) {
    const isRed = red[Math.floor(step / STEPS_PER_FRAME)];
    if (isRed == null) continue;
    const name = isRed ? "bad" : "good";
    pen.line(line, 2, {
      colour: name,
      width: isOnRoute ? 2 * pen.scale : 1.5,
      opacity: isOnRoute ? 0.16 : 0.22,
      cap: "butt",
    });
    pen.dot(line[0] / 100, line[1] / 100, isOnRoute ? 7.5 : 5, { colour: "surface" });
    pen.dot(line[0] / 100, line[1] / 100, isOnRoute ? 5.5 : 3.5, { colour: name });
  }
}

function agentsAt(agents, step) {
  const present = agents.filter(({ steps: [first, last] }) => first <= step && step <= last);
  return present.map((agent) => ({ ...agent, pose: poseAt(agent.poses, step - agent.steps[0]) }));
}

function drawAgent(pen, { kind, size, pose }, outline) {
  const name = AGENT_COLOURS[kind] ?? "obstacle";
  pen.box(pose, ...size, 0, {
    fill: name,
    ...(outline ? { stroke: outline, lineWidth: 2 } : { stroke: `${name}-edge` }),
  });
}

// `focus` is the drive whose ego, plan, traffic and infractions are shown. The other drives are outlines.
function drawDrives(pen, replay, focus, step, isShown) {
  const { length, width, centre } = replay.ego;
  const marks = (focus.marks ?? []).filter((mark) => !PLACELESS.includes(mark.metric));
  const others = replay.drives.filter((drive) => drive !== focus && isShown(drive.role)).reverse();
  const plan = isShown("plan") ? focus.plans.findLast((one) => one.step <= step).points : [];
  pen.line(plan, 2, { colour: "plan", width: 8, opacity: 0.45 });
  for (const drive of [...others, ...(isShown(focus.role) ? [focus] : [])]) {
    pen.line(drive.poses, 3, { colour: drive.role, ...PATH_STYLES[drive.role], opacity: drive === focus ? 1 : 0.85 });
  }
  for (const agent of agentsAt(focus.agents ?? replay.drives[0].agents, step)) {
    drawAgent(pen, agent, marks.some((mark) => mark.object === agent.id) && "bad");
  }
  for (const drive of others) {
    const pose = poseAt(drive.poses, step);
    if (drive.plans) pen.box(pose, length, width, centre, { stroke: drive.role, lineWidth: 1.8 });
    else pen.dot(...pose, 4, { colour: drive.role });
  }
  pen.box(poseAt(focus.poses, step), length, width, centre, { fill: focus.role, stroke: "surface", opacity: 0.88 });
  for (let index = 2; index < plan.length; index += 2) {
    pen.dot(plan[index] / 100, plan[index + 1] / 100, 4.6, { colour: "surface" });
    pen.dot(plan[index] / 100, plan[index + 1] / 100, 3.4, { colour: "plan" });
  }
  for (const { metric, time, forgiven, point } of marks) {
    const [x, y, name] = [point[0] / 100, point[1] / 100, forgiven ? "faint" : "bad"];
    if (!forgiven && time >= 0)
      pen.box(poseAt(focus.poses, time / STEP_S), length, width, centre, { stroke: name, dash: [3, 3] });
    pen.dot(x, y, 5.5, { colour: "surface" });
    pen.dot(x, y, 4, { colour: name });
    pen.tag(x, y, `${metric} ${seconds(time)}`, name);
  }
}
