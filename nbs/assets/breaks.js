// Break a formula into lines, which browsers do not do for MathML. `fit.js` calls this.
const breakFormula = (() => {
  const INDENT = 16; // pixels, for a line that continues a statement
  // What a break costs, by where it falls. The cheapest set of breaks is taken.
  const COST = { statement: 1, relation: 3, comma: 5, sum: 4, words: 6, product: 14, bracket: 4 };
  const OVERFLOW = 1; // for each pixel
  const RAGGED = 4; // for a line that is nearly empty
  const STRAY = 6; // for a statement that starts on another's second line

  const nucleus = node => (node.matches("msub, msup, msubsup, munder, munderover") ? nucleus(node.firstChild) : node);
  const isOperator = (node, signs) => node.localName === "mo" && signs.includes(node.textContent);
  const isQuad = node => node.localName === "mspace" && parseFloat(node.getAttribute("width")) >= 1;

  function element(name, children, style = "") {
    const node = document.createElementNS("http://www.w3.org/1998/Math/MathML", name);
    node.append(...children);
    node.setAttribute("style", style);
    return node;
  }

  function costBefore(node, previous) {
    if (node.localName === "mspace") return Infinity;
    if (isQuad(previous)) return COST.statement;
    if (isOperator(previous, ",;:")) return COST.comma;
    if (previous.localName === "mo" && !isOperator(previous, ")]}|‖")) return Infinity;
    if (isOperator(node, "=≤≥<>≈∝←⇒⟹⇔∼")) return COST.relation;
    if (isOperator(node, "+−")) return COST.sum;
    if (node.localName === "mtext") return COST.words;
    return nucleus(node).localName === "mo" && !isOperator(nucleus(node), "∑∏∫") ? Infinity : COST.product;
  }

  // Return the cheapest lines for a row, by dynamic programming over where the last line starts.
  function breakRow(nodes, room, widths) {
    let depth = 0;
    const costs = nodes.map((node, i) => {
      const cost = i && costBefore(node, nodes[i - 1]) + COST.bracket * Math.max(depth, 0);
      depth += isOperator(node, "([{") - isOperator(nucleus(node), ")]}");
      return cost;
    });
    const best = [{ cost: 0, lines: [] }];
    for (let end = 1; end <= nodes.length; end++) {
      const options = best.map((before, start) => {
        const line = nodes.slice(start, end);
        const continues = start > 0 && !isQuad(nodes[start - 1]);
        const drawn = isQuad(line.at(-1)) ? line.slice(0, -1) : line;
        const spare = room - INDENT * continues - drawn.reduce((sum, node) => sum + widths.get(node), 0);
        const fit = spare < 0 ? -spare * OVERFLOW : RAGGED * (spare / room) ** 2;
        const stray = STRAY * (continues && drawn.some(isQuad));
        return { cost: before.cost + costs[start] + fit + stray, lines: [...before.lines, { nodes: drawn, continues }] };
      });
      best.push(options.reduce((a, b) => (b.cost < a.cost ? b : a)));
    }
    return best.at(-1).lines;
  }

  function tableRow({ nodes, continues }) {
    const indented = continues || (nodes.length > 0 && isOperator(nodes[0], "=≤≥≈+−"));
    if (continues && isOperator(nodes[0], "+−")) nodes[0].setAttribute("form", "infix");
    const style = `text-align: left; padding: 0.15em 0 0.15em ${indented ? INDENT : 0}px`;
    return element("mtr", [element("mtd", nodes, style)]);
  }

  // Open the groups that are wider than a line. In cases, each condition goes below its value.
  function flatten(node, room, widths) {
    if (node.localName !== "mrow" || widths.get(node) <= room) return [node];
    const [brace, cases] = node.children;
    if (cases?.localName !== "mtable") return [...node.children].flatMap(child => flatten(child, room, widths));
    if (!isOperator(brace, "{")) return [node];
    const lines = [...cases.querySelectorAll(":scope > * > mtd")].flatMap(cell =>
      breakRow([...cell.children], room - 2 * INDENT, widths)
        .map(line => ({ ...line, continues: line.continues || cell.previousSibling !== null })));
    cases.replaceChildren(...lines.map(tableRow));
    widths.set(node, node.getBoundingClientRect().width);
    return [node];
  }

  return (math, room) => {
    const semantics = math.querySelector("semantics");
    const formula = semantics.firstElementChild;
    const widths = new Map(); // each with the space that follows it
    for (const node of semantics.querySelectorAll("*")) {
      const box = node.getBoundingClientRect();
      const next = node.parentNode.matches("mrow, mtd") && node.nextElementSibling;
      widths.set(node, next ? next.getBoundingClientRect().left - box.left : box.width);
    }
    // The rows of an aligned display give up their alignment, and are broken one by one.
    const rows = formula.localName === "mtable"
      ? [...formula.children].map(row => [...row.children].flatMap(cell => [...cell.children]))
      : [[formula]];
    const lines = rows.flatMap(row => breakRow(row.flatMap(node => flatten(node, room, widths)), room, widths));
    formula.remove();
    semantics.prepend(element("mtable", lines.map(tableRow), "math-style: inherit"));
  };
})();
