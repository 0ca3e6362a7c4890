// The table of attempts: filtering, ordering, a page at a time, and links to a row.
{
  const byId = (id) => document.getElementById(id);
  const [filter, outcome, order, limit, more] = ["filter", "outcome", "order", "limit", "more"].map(byId);
  const rows = [...document.querySelectorAll(".attempt")].map((element) => ({
    element,
    number: Number(element.id.slice(1)),
    gain: Number(element.dataset.gain ?? -Number.MAX_VALUE),
    text: element.textContent.toLowerCase(),
  }));
  const orders = {
    newest: (a, b) => b.number - a.number,
    oldest: (a, b) => a.number - b.number,
    gain: (a, b) => b.gain - a.gain,
  };
  const page = Number(limit?.value);
  let target = "";

  const show = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = rows
      .filter((row) => !outcome.value || row.element.dataset.outcome === outcome.value)
      .filter((row) => words.every((word) => row.text.includes(word)))
      .sort(orders[order.value]);
    const shown = matching.filter((row, index) => index < limit.value || row.element.id === target);
    for (const row of rows) row.element.hidden = true;
    for (const row of shown) byId("rows").appendChild(row.element).hidden = false;
    byId("shown").textContent = `${shown.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")} shown`;
    more.hidden = shown.length === matching.length;
  };

  if (rows.length) {
    for (const field of [filter, outcome, order]) {
      field.addEventListener("input", () => { limit.value = page; target = ""; show(); });
    }
    more.addEventListener("click", () => { limit.value = Number(limit.value) + 5 * page; show(); });
    document.addEventListener("restored", () => {
      target = document.querySelector(".attempt[open]")?.id;
      show();
    });
    const rowOf = (event) => byId(`a${event.target.closest("[data-n]")?.dataset.n}`);
    document.addEventListener("click", (event) => {
      const row = rowOf(event);
      if (!row) return;
      event.preventDefault();
      filter.value = outcome.value = "";
      target = row.id;
      show();
      row.open = true;
      row.scrollIntoView({ block: "center" });
    });
    // A dot gets its tooltip when it is pointed at, so that the file holds each description once.
    document.addEventListener("pointerover", (event) => {
      const row = event.target instanceof SVGElement && !event.target.firstChild && rowOf(event);
      if (!row) return;
      const title = event.target.appendChild(document.createElementNS(event.target.namespaceURI, "title"));
      title.textContent = [...row.firstElementChild.children].map((cell) => cell.textContent).filter(Boolean).join(" · ");
    });
    show();
  }
}
