// Runs before a page's scripts. A closed shadow root is on the screen like any other, so it is noted.
(() => {
  const roots = new WeakMap(), attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    const root = attach.call(this, options);
    roots.set(this, root);
    return root;
  };
  const shadowOf = node => roots.get(node) ?? node.shadowRoot;
  const shownIn = node => {
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length ? assigned : [...(shadowOf(node) ?? node).childNodes];
  };
  const rootsIn = root => [
    root, ...[...root.querySelectorAll("*")].map(shadowOf).filter(Boolean).flatMap(rootsIn),
  ];
  window[Symbol.for("autoagent.shadows")] = {shadowOf, shownIn, rootsIn};
})();
