// One feature's distribution in the samples, against its logged values.

const HISTOGRAM = { width: 200, height: 76, top: 6, bottom: 16 };

class HistogramPlot {
  constructor(fans, index) {
    this.sides = fans.map((fan) => ({ role: fan.role, ...fan.histograms[index] })).reverse();
    this.readout = html("b");
    this.chart = svg("svg", { viewBox: `0 0 ${HISTOGRAM.width} ${HISTOGRAM.height}` });
    this.element = html(
      "figure",
      { class: "plot" },
      html("figcaption", {}, this.sides[0].title, this.readout),
      this.chart,
    );
  }

  // Row 0 is for all scored agents together.
  show(row) {
    const { width, height, top, bottom } = HISTOGRAM;
    const { logged, ends } = this.sides[0];
    const most = Math.max(...logged[row], ...this.sides.flatMap((side) => side.simulated[row]));
    const [pitch, floor] = [width / logged[row].length, height - bottom];
    const y = (share) => floor - ((floor - top) * share) / most;
    const barWidth = (pitch * 0.84) / this.sides.length;
    const bars = this.sides.flatMap(({ role, simulated }, side) =>
      simulated[row].map((share, bin) => {
        const box = {
          x: pitch * (bin + 0.08) + side * barWidth,
          width: barWidth,
          y: y(share),
          height: floor - y(share),
        };
        const about = svg("title", {}, `${percent(share)}% of the samples, ${percent(logged[row][bin])}% of the log`);
        return svg("rect", { ...box, rx: 2, style: { fill: `var(--${role})` } }, about);
      }),
    );
    this.chart.replaceChildren(
      svg("line", { class: "axis", x2: width, y1: floor, y2: floor }),
      ...bars,
      ...logged[row].flatMap((share, bin) =>
        share ? svg("circle", { cx: pitch * (bin + 0.5), cy: y(share), r: 3.5 }) : [],
      ),
      svg("text", { class: "begin", y: height - 3 }, ends[0]),
      svg("text", { class: "end", x: width, y: height - 3 }, ends[1]),
    );
    this.readout.textContent = this.sides.map((side) => percent(side.likelihoods[row])).join(" → ");
  }
}
