"use strict";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];

const $ = (id) => document.getElementById(id);
const embedded = JSON.parse($("data").textContent);

// Children become text nodes, so nothing from a log is ever read as markup.
// An attribute that is a function handles the event of its name.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") (element.handlers ??= {})[`on${name}`] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  Object.assign(element, element.handlers);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const svgText = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const section = (id, title, ...children) =>
  html("section", { id }, html("h2", {}, title), children);
const note = (...children) => html("p", { class: "faint" }, children);
const swatch = (colour) => html("span", { class: "swatch", style: `background: var(--${colour})` });
const shorten = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);
