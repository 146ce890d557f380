// Fit equations, tables and printed output to the column, so that nothing scrolls sideways.
{
  const main = document.querySelector("main");
  const width = node => node.getBoundingClientRect().width;

  // ---- Equations: shrink a little, then break into lines, then shrink what is still too wide.

  const SHRINK_BEFORE_BREAKING = 0.88;
  const INDENT = 16; // pixels, for a line that continues another
  const isOperator = (node, signs) => node?.localName === "mo" && signs.includes(node.textContent);
  // Where a line may break, best first: before `node`, which comes after `previous`.
  const BREAKS = [
    (node, previous) => previous.localName === "mspace" && parseFloat(previous.getAttribute("width")) >= 1,
    node => isOperator(node, "=≤≥<>≈∝←⇒⟹⇔∼"),
    node => isOperator(node, "+−"),
    (node, previous) => isOperator(previous, ",;"),
    node => node.localName !== "mo",
  ];

  function element(name, children, style = "") {
    const node = document.createElementNS("http://www.w3.org/1998/Math/MathML", name);
    node.append(...children);
    node.setAttribute("style", style);
    return node;
  }

  // Cut before each break that lies outside brackets.
  function cut(nodes, isBreak) {
    const pieces = [];
    let depth = 0;
    nodes.forEach((node, i) => {
      if (i === 0 || (depth <= 0 && isBreak(node, nodes[i - 1]))) pieces.push([]);
      pieces.at(-1).push(node);
      depth += isOperator(node, "([{") - isOperator(node, ")]}");
    });
    return pieces;
  }

  // Return lines, each a list of nodes. `advance` holds the nodes' widths before any was moved.
  function breakRow(nodes, room, advance, level = 0) {
    const length = line => line.reduce((sum, node) => sum + advance.get(node), 0);
    if (length(nodes) <= room) return [nodes];
    if (level === BREAKS.length) return breakInside(nodes, room, advance);
    const lines = [];
    for (const piece of cut(nodes, BREAKS[level])) {
      const last = lines.at(-1);
      if (last && length(last) + length(piece) <= room) last.push(...piece);
      else lines.push(...breakRow(piece, room, advance, level + 1));
    }
    return lines;
  }

  // With no break left outside brackets, break within the widest part.
  function breakInside(nodes, room, advance) {
    const widest = nodes.reduce((a, b) => (advance.get(b) > advance.get(a) ? b : a));
    const [first, second] = widest.children;
    const rows = table => [...table.children].map(row => [...row.children].flatMap(cell => [...cell.children]));
    if (widest.localName === "mtable") return rows(widest).flatMap(row => breakRow(row, room, advance));
    if (isOperator(first, "{") && second?.localName === "mtable") {
      const cases = [...second.children].flatMap(row =>
        [...row.children].flatMap((cell, j) =>
          breakRow([...cell.children], room - INDENT, advance).map((line, i) => tableRow(line, i + j > 0))));
      second.replaceChildren(...cases);
    } else if (widest.localName === "mrow" && !widest.querySelector(":scope > mtable")) {
      return breakRow(nodes.flatMap(node => (node === widest ? [...node.children] : [node])), room, advance);
    } else if (nodes.length > 2) {
      const opening = nodes.findIndex(node => isOperator(node, "([{")) + 1;
      if (opening > 0 && opening < nodes.length) {
        const [head, ...tail] = breakRow(nodes.slice(opening), room - INDENT, advance);
        return [[...nodes.slice(0, opening), ...head], ...tail];
      }
    }
    return [nodes];
  }

  function tableRow(line, indented) {
    if (isOperator(line[0], "+−") && indented) line[0].setAttribute("form", "infix");
    const style = `text-align: left; padding: 0.15em 0 0.15em ${indented ? INDENT : 0}px`;
    return element("mtr", [element("mtd", line, style)]);
  }

  function breakEquation(math, room) {
    const formula = math.querySelector("semantics").firstElementChild;
    const advance = new Map();
    for (const node of [formula, ...formula.querySelectorAll("*")]) {
      const box = node.getBoundingClientRect();
      const next = node.parentNode.matches("mrow, mtd") && node.nextElementSibling;
      advance.set(node, next ? next.getBoundingClientRect().left - box.left : box.width);
    }
    const place = formula.parentNode;
    const isContinued = (line, i) => i > 0 && line[0]?.localName === "mo";
    const lines = breakRow([formula], room - INDENT, advance);
    formula.remove();
    const rows = lines.map((line, i) => tableRow(line, isContinued(line, i)));
    place.prepend(element("mtable", rows, "math-style: inherit"));
  }

  const unbroken = new Map();

  function fitEquation(math) {
    const number = math.parentNode.querySelector(":scope > .number");
    const room = width(math.closest(".equation, p, li, dd, main")) - (number ? width(number) : 0) - 2;
    if (width(math) * SHRINK_BEFORE_BREAKING > room) {
      unbroken.set(math, math.innerHTML);
      breakEquation(math, room / SHRINK_BEFORE_BREAKING);
    }
    shrink(math, room, () => width(math), 0);
  }

  // Glyphs do not scale exactly with the font, so measure again.
  function shrink(node, room, measure, least) {
    let scale = 1;
    while (measure() > room && scale > least) {
      scale = Math.max(least, scale * Math.min(0.99, room / measure()));
      node.style.setProperty("--scale", scale);
    }
  }

  // ---- Tables: tighten, then stack each row as a card whose cells carry their headings.

  function fitTable(table) {
    const tooWide = () => width(table) > width(table.parentNode) + 1;
    const cells = [...table.querySelectorAll("td")];
    const hasProse = cells.some(cell => cell.textContent.length > 50);
    const squeezed = () => hasProse && width(table.parentNode) / table.rows[0].cells.length < 130;
    if (tooWide()) table.classList.add("tight");
    if (!tooWide() && !squeezed()) return;
    const headings = [...(table.tHead?.rows[0].cells ?? [])].map(cell => cell.innerText);
    for (const cell of cells) cell.dataset.label = headings[cell.cellIndex] ?? "";
    table.classList.add("stacked");
    table.classList.toggle("prose", hasProse);
  }

  // ---- Printed output: shrink, which keeps its columns; wrap if that would be too small to read.

  const SMALLEST_OUTPUT = 0.78;

  function fitOutput(pre) {
    pre.classList.add("unwrapped");
    shrink(pre, pre.clientWidth, () => pre.scrollWidth, SMALLEST_OUTPUT);
    if (pre.scrollWidth <= pre.clientWidth) return;
    pre.classList.remove("unwrapped");
    pre.style.removeProperty("--scale");
  }

  let fittedWidth;

  function fitAll() {
    if (main.clientWidth === fittedWidth) return;
    fittedWidth = main.clientWidth;
    unbroken.forEach((html, math) => (math.innerHTML = html));
    unbroken.clear();
    main.querySelectorAll("math, pre.output").forEach(node => node.style.removeProperty("--scale"));
    main.querySelectorAll("table").forEach(table => table.classList.remove("tight", "stacked"));
    main.querySelectorAll("math").forEach(fitEquation);
    main.querySelectorAll("table").forEach(fitTable);
    main.querySelectorAll("pre.output").forEach(fitOutput);
  }

  fitAll();
  addEventListener("resize", fitAll);
}
