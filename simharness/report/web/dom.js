// Builds elements. Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const STEP_S = 0.1;

function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const html = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) => filled(document.createElementNS(SVG, tag), properties, children);
const classes = (...names) => names.filter(Boolean).join(" ");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share, decimals = 1) => (share == null ? "–" : (100 * share).toFixed(decimals));
const signed = (share, decimals = 1) => (share > 0 ? "+" : "") + percent(share, decimals).replace("-", "−");
const seconds = (time) => `${time.toFixed(1).replace("-", "−")} s`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const link = (parameters) => `#${new URLSearchParams(parameters)}`;
const grade = (share) => (share == null ? "" : share >= 0.8 ? "good" : share >= 0.5 ? "fair" : "bad");

function panel(title, hint, properties, ...children) {
  const heading = html("header", {}, html("h2", {}, title), html("p", { class: "hint" }, hint));
  return html("section", { ...properties, class: classes("panel", properties.class) }, heading, children);
}
