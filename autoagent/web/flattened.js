// A document's HTML as it is shown: shadow roots in place, with their slots filled.
limit => {
  const {shadowOf, shownIn} = window[Symbol.for("autoagent.shadows")];
  // In a document without a window, copying an element runs none of the page's code.
  const inert = document.implementation.createHTMLDocument();

  function copied(node) {
    const copy = inert.importNode(node, false);
    if (node.nodeType != Node.ELEMENT_NODE || node.localName == "noscript") return copy;
    // Style sheets are not kept with the HTML, so what they strike or raise is written into it.
    const {textDecorationLine: line, verticalAlign: height, display} = getComputedStyle(node);
    if (copy.style) {
      if (line.includes("line-through")) copy.style.textDecorationLine = line;
      if (height == "super" || height == "sub") copy.style.verticalAlign = height;
      // A component often holds all its states, and shows one.
      if (display == "none" && node.getRootNode() != document) copy.style.display = "none";
    }
    for (const child of shownIn(node)) {
      // A component's own rules would otherwise reach the whole page.
      if (child.localName != "style" || child.getRootNode() == document) copy.appendChild(copied(child));
    }
    if (shadowOf(node) && display != "inline" && display != "contents") copy.append(" ");
    return copy;
  }

  return copied(document.documentElement).outerHTML.slice(0, limit);
}
