// A live page reloads itself. The reader's place crosses the reload in the history entry.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const saved = history.state;
  if (saved) {
    for (const [id, value] of saved.fields) {
      const field = document.getElementById(id);
      if (field) field.value = value;
    }
    for (const each of all("details[id]")) each.open = saved.open.includes(each.id);
    document.dispatchEvent(new Event("restored"));
    document.getElementById(saved.focus)?.focus({ preventScroll: true });
    // Held by what was on screen, because sections above it grow.
    const place = () => {
      const anchor = document.getElementById(saved.anchor);
      scrollTo(0, anchor ? scrollY + anchor.getBoundingClientRect().top - saved.offset : saved.scroll);
    };
    place();
    addEventListener("load", () => {
      place();
      history.replaceState(null, "");
      history.scrollRestoration = "auto";
    });
  }

  const pause = 1000 * document.body.dataset.refresh;
  let touched = 0;
  for (const kind of ["keydown", "pointerdown", "wheel", "touchmove"]) {
    addEventListener(kind, () => (touched = Date.now()), { passive: true });
  }
  const reload = () => {
    if (document.hidden || Date.now() - touched < pause || String(getSelection())) return;
    const anchor = all("main [id]").find((each) => {
      const box = each.getBoundingClientRect();
      return scrollY > 0 && box.height > 0 && box.top >= 0 && box.top < innerHeight;
    });
    history.scrollRestoration = "manual";
    history.replaceState({
      fields: all("input[id], select[id]").map((each) => [each.id, each.value]),
      open: all("details[id][open]").map((each) => each.id),
      focus: document.activeElement.id,
      anchor: anchor?.id,
      offset: anchor?.getBoundingClientRect().top,
      scroll: scrollY,
    }, "");
    location.reload();
  };
  if (pause) setInterval(reload, pause);
}
