// Light and dark. Canvases take their colours from the style sheet, and are told when those change.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeEvents = new EventTarget();
const colours = new Map();

function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  return colours.get(name);
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  colours.clear();
  themeEvents.dispatchEvent(new Event("change"));
}

function startTheme() {
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  const toggle = () => setTheme(document.documentElement.dataset.theme === "light");
  document.getElementById("theme").addEventListener("click", toggle);
}
