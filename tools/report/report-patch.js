// The page is described anew for every change, and patched to match. An element that is still
// wanted stays the same element, and so keeps its focus, hover, scroll and selected text.

const keyOf = (node) => `${node.nodeName} ${node.id || (node.dataset?.key ?? "")}`;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}
const isInUse = (node) => isSelected(node) || node.contains(document.activeElement);

// With `isRefresh`, the reader did not ask for the change, so what they are using is left alone.
function patchChildren(parent, wanted, isRefresh) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const children = wanted.map((fresh) => {
    const old = spare.get(keyOf(fresh))?.shift();
    return old ? patch(old, fresh, isRefresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) {
    if (!(isRefresh && node.nodeName === "TR" && isInUse(node))) node.remove();
  }
  // To move a node would drop its focus or selection, so the others move around it.
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode === parent && isInUse(child))) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patch(old, fresh, isRefresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data && !(isRefresh && isSelected(old))) old.data = fresh.data;
    return old;
  }
  if (isRefresh && old.form?.contains(document.activeElement) && old.nodeName === "INPUT")
    return old;
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name in old.handlers) old[name] = null;
  Object.assign(old, (old.handlers = fresh.handlers));
  patchChildren(old, [...fresh.childNodes], isRefresh);
  return old;
}
