// Draws on a canvas in metres, with x forward and y left. Stored places are centimetres, and headings milliradians.

// x, y and heading at a step, which need not be whole.
function poseAt(poses, step) {
  const last = poses.length / 3 - 1;
  const before = Math.floor(clamp(step, 0, last));
  const [a, b] = [before, Math.min(before + 1, last)].map((index) => poses.slice(3 * index, 3 * index + 3));
  const share = clamp(step, 0, last) - before;
  const turn = Math.atan2(Math.sin((b[2] - a[2]) / 1e3), Math.cos((b[2] - a[2]) / 1e3));
  return [(a[0] + share * (b[0] - a[0])) / 100, (a[1] + share * (b[1] - a[1])) / 100, a[2] / 1e3 + share * turn];
}

function traced(path, numbers, stride) {
  path.moveTo(numbers[0] / 100, numbers[1] / 100);
  for (let index = stride; index < numbers.length; index += stride)
    path.lineTo(numbers[index] / 100, numbers[index + 1] / 100);
  return path;
}

class Pen {
  static layerPaths = new WeakMap();

  // `scale` is pixels per metre. Widths and radii are in pixels.
  constructor(context, scale) {
    Object.assign(this, { context, scale });
    context.lineJoin = "round";
  }

  paint(path, { colour: name, width = 1, dash = [], opacity = 1, fill = false, cap = "round" }) {
    const context = this.context;
    context.globalAlpha = opacity;
    context.fillStyle = context.strokeStyle = colour(name);
    context.lineWidth = width / this.scale;
    context.lineCap = cap;
    context.setLineDash(dash.map((length) => length / this.scale));
    if (fill) context.fill(path);
    else context.stroke(path);
  }

  layer(lines = [], style) {
    if (!Pen.layerPaths.has(lines))
      Pen.layerPaths.set(
        lines,
        lines.reduce((path, line) => traced(path, line, 2), new Path2D()),
      );
    this.paint(Pen.layerPaths.get(lines), style);
  }

  line(numbers, stride, style) {
    this.paint(traced(new Path2D(), numbers, stride), style);
  }

  dot(x, y, ...rest) {
    const [radius, style] = rest.slice(-2);
    const path = new Path2D();
    path.arc(x, y, radius / this.scale, 0, 2 * Math.PI);
    this.paint(path, { fill: true, ...style });
  }

  // A road user's outline, with a mark across its front. `ahead` is how far its centre lies beyond the pose.
  box([x, y, heading], length, width, ahead, { fill, stroke, opacity = 1, lineWidth = 1.2, dash }) {
    const context = this.context;
    context.save();
    context.translate(x, y);
    context.rotate(heading);
    context.translate(ahead, 0);
    const outline = new Path2D();
    outline.roundRect(-length / 2, -width / 2, length, width, Math.min(width, length) / 10);
    if (fill) this.paint(outline, { colour: fill, fill: true, opacity });
    if (length > 1.4 * width) {
      outline.moveTo(length * 0.17, -width * 0.3);
      outline.lineTo(length * 0.31, 0);
      outline.lineTo(length * 0.17, width * 0.3);
    }
    this.paint(outline, { colour: stroke, width: lineWidth, opacity, dash });
    context.restore();
  }

  // A tag beside a point, upright on the screen. Tags step down so as not to cover each other.
  tag(x, y, text, name) {
    const context = this.context;
    const point = context.getTransform().transformPoint({ x, y });
    const [left, anchor] = [point.x / devicePixelRatio, point.y / devicePixelRatio];
    let top = anchor;
    this.tags ??= [];
    while (this.tags.some((other) => Math.abs(other.top - top) < 22 && Math.abs(other.left - left) < 80)) top += 22;
    this.tags.push({ left, top });
    context.save();
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, {
      font: `600 11px ${colour("font")}`,
      textBaseline: "middle",
      globalAlpha: 1,
      lineWidth: 1,
    });
    context.fillStyle = context.strokeStyle = colour(name);
    context.setLineDash([]);
    context.stroke(new Path2D(`M${left} ${anchor}L${left + 30} ${top}`));
    context.beginPath();
    context.roundRect(left + 30, top - 9, context.measureText(text).width + 12, 18, 5);
    context.fill();
    context.fillStyle = colour("surface");
    context.fillText(text, left + 36, top + 0.5);
    context.restore();
  }
}
