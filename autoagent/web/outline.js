// What a person would see of a document, as plain HTML in which each control is a numbered text.
// An element keeps its number for as long as its document lives.
({next, limit}) => {
  const state = (window[Symbol.for("autoagent")] ??= {numbers: new WeakMap(), targets: new Map()});
  const {shadowOf, shownIn, rootsIn} = window[Symbol.for("autoagent.shadows")] ?? {
    shadowOf: () => null, shownIn: node => [...node.childNodes], rootsIn: root => [root],
  };
  const KEPT = /^(h[1-6]|p|br|hr|ul|ol|li|table|tr|td|th|caption|pre|blockquote|dl|dt|dd)$/;
  const ROLES = /^(button|link|tab|checkbox|radio|switch|option|combobox|treeitem|menuitem\w*)$/;
  const CONTROLS = "a[href], button, input, select, textarea, summary";
  const targets = {};
  let size = 0, shadows = 0;

  const escaped = text => text.replace(/[&<>]/g, mark => `&#${mark.charCodeAt(0)};`);
  const plain = html => html.replace(/<[^>]*>/g, " ").replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  const short = (text, most = 80) => {
    const line = (text ?? "").replace(/\s+/g, " ").trim();
    return line.length > most ? `${line.slice(0, most)}…` : line;
  };

  function kindOf(element, style, inTarget) {
    const tag = element.localName, role = element.getAttribute("role") ?? "";
    if (tag == "input") return /^(submit|button|reset|image)$/.test(element.type) ? "button" : element.type;
    if (ROLES.test(role)) return role;
    if (element.matches(CONTROLS)) return {a: "link", summary: "button", textarea: "text"}[tag] ?? tag;
    if (element.isContentEditable && !element.parentElement?.isContentEditable) return "text";
    if (tag == "label" && element.control) {
      // A styled box to tick often hides the real one.
      return element.control.checkVisibility({visibilityProperty: true}) ? "" : element.control.type;
    }
    const reacts = element.onclick || style.cursor == "pointer";
    return reacts && !inTarget && tag != "body" ? "clickable" : "";
  }

  function labelOf(element) {
    const named = element.getRootNode().getElementById?.(element.getAttribute("aria-labelledby"));
    const label = element.labels?.[0];
    const own = label && [...label.childNodes].filter(node => !node.contains(element));
    return short(
      element.getAttribute("aria-label") || named?.textContent
      || own?.map(node => node.textContent).join("").trim() || element.placeholder
      || element.title || element.alt || element.name || element.id);
  }

  function stateOf(element) {
    const box = element.control ?? element, facts = [];
    if (element.localName == "select") {
      const options = [...element.options].map(option => short(option.label));
      facts.push(`= "${[...element.selectedOptions].map(option => short(option.label)).join(", ")}"`);
      facts.push(`of: ${options.slice(0, 15).join("; ")}`);
      if (options.length > 15) facts.push(`and ${options.length - 15} more`);
    } else if (element.type == "password") {
      if (element.value) facts.push("(filled)");
    } else if (element.matches("input, textarea") && !/checkbox|radio/.test(element.type)) {
      if (element.value) facts.push(`= "${short(element.value, 200)}"`);
    }
    if (box.checked || element.ariaChecked == "true" || element.ariaSelected == "true") facts.push("(chosen)");
    if (box.disabled || element.ariaDisabled == "true") facts.push("(disabled)");
    if (box.matches(":user-invalid")) facts.push(`(invalid: ${box.validationMessage})`);
    return facts.map(fact => ` ${fact}`).join("");
  }

  function target(element, kind, inner, hasShadow) {
    if (!state.numbers.has(element)) state.numbers.set(element, next++);
    const number = state.numbers.get(element);
    const isField = element.matches("input, select, textarea");
    // innerText leaves out what a shadow root or a slot shows.
    const words = hasShadow ? plain(inner) : element.innerText ?? element.textContent;
    const shown = isField ? (kind == "button" ? element.value : "") : words;
    const label = short(shown) || labelOf(element) || short(element.querySelector("img")?.alt);
    state.targets.set(number, element);
    targets[number] = label;
    if (element.localName == "tr") return inner.replace(/<t[dh][^>]*>/, `$&[${number} ${kind}] `);
    if (!isField && short(shown).length > 60) return ` [${number} ${kind}] ${inner}`;
    const text = !isField && short(shown) ? inner.replace(/<\/?(div|p|br|h\d|li|ul)>/g, " ").trim() : escaped(label);
    const facts = kind == "button" && isField ? " (disabled)".repeat(element.disabled) : stateOf(element);
    return ` [${number} ${escaped(kind)}: ${text}${escaped(facts)}] `;
  }

  function draw(node, inTarget, isVisible) {
    if (size > limit) return "";
    if (node.nodeType == Node.TEXT_NODE) {
      size += node.length;
      return isVisible ? escaped(node.data.slice(0, limit)) : "";
    }
    if (node.nodeType != Node.ELEMENT_NODE) return "";
    const style = getComputedStyle(node), tag = node.localName;
    if (style.display != "contents" && !node.checkVisibility()) return "";
    if (tag == "math") return node.outerHTML;
    size += 10;
    isVisible = style.visibility == "visible";
    const kind = isVisible ? kindOf(node, style, inTarget) : "";
    const shadowsBefore = shadows;
    if (tag == "slot" || shadowOf(node)) shadows++;
    let children = shownIn(node);
    if (tag == "details" && !node.open) children = children.filter(child => child.localName == "summary");
    if (/^(select|textarea|iframe|noscript)$/.test(tag)) children = [];
    // A label's words are given with its field.
    const isSaid = tag == "label" && node.control && !kind && !node.control.hasAttribute("aria-label");
    if (isSaid) children = children.filter(child => child.matches?.(CONTROLS) || child.querySelector?.(CONTROLS));
    let html = children.map(child => draw(child, inTarget || !!kind || isSaid, isVisible)).join("");
    if (tag == "img" && node.alt) html = ` ${escaped(node.alt)} `;
    if (tag == "canvas") html = "[Drawing]";
    if (tag == "text") html += " ";
    if (style.textDecorationLine.includes("line-through") && !node.querySelector("td")) html = `<del>${html}</del>`;
    const script = /^su[pb]$/.test(tag) ? tag : {super: "sup", sub: "sub"}[style.verticalAlign];
    if (script) html = `<${script}>${html}</${script}>`;
    if (kind) html = target(node, kind, html, shadows > shadowsBefore);
    if (/^t[dh]$/.test(tag)) return `<${tag} colspan="${node.colSpan}" rowspan="${node.rowSpan}">${html}</${tag}>`;
    if (tag == "br" || tag == "hr") return `<${tag}>`;
    if (KEPT.test(tag)) return `<${tag}>${html}</${tag}>`;
    if (/^(inline|contents|table-\w+-group)$/.test(style.display)) return html;
    return style.display.startsWith("inline") ? ` ${html} ` : `<div>${html}</div>`;
  }

  const html = draw(document.body ?? document.documentElement, false, true);
  const anchors = rootsIn(document).flatMap(root => [...root.querySelectorAll("a[href], area[href]")]);
  const links = anchors.slice(0, 10000).map(link => String(link.href).slice(0, 4000));
  return {html, targets, links, next, isCut: size > limit};
}
