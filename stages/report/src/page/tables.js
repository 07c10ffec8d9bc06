// Sorts a table by the heading that is clicked, and gives a long one a filter.
"use strict";
const LONG = 12;
const byText = new Intl.Collator("en", { numeric: true }).compare;

// Numbers come before texts, and cells without a value last, in either direction.
function compare(a, b, sign) {
  const kind = (cell) => ("number" in cell.dataset ? 0 : /^(–$| )/.test(cell.textContent) ? 2 : 1);
  const within = kind(a) ? byText(a.textContent, b.textContent) : a.dataset.number - b.dataset.number;
  return kind(a) - kind(b) || sign * within;
}

// A third click restores the first order.
function makeSortable(table, rows) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const order = { null: "ascending", ascending: "descending" }[heading.ariaSort];
      headings.forEach((other) => (other.ariaSort = other === heading && order ? order : null));
      const sign = order === "ascending" ? 1 : -1;
      const sorted = order ? [...rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)) : rows;
      table.tBodies[0].append(...sorted);
      table.classList.toggle("sorted", Boolean(order));
    });
  });
}

// A row stays if it holds every word.
function addFilter(table, rows) {
  const line = Object.assign(document.createElement("p"), { className: "filter" });
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  const count = document.createElement("output");
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, index) => (row.hidden = !words.every((word) => texts[index].includes(word))));
    count.value = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
    table.classList.toggle("filtered", words.length > 0);
  });
  line.append(input, count);
  table.parentNode.before(line);
}

for (const table of document.querySelectorAll(".table table")) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length > 1) makeSortable(table, rows);
  if (rows.length > LONG) addFilter(table, rows);
}
