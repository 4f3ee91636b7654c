const ROWS = 200;  // At a time, so that thousands of tiles open at once.
const whole = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const byDoubt = (one, other) => other.doubt - one.doubt;
const ORDERS = {
  doubt: byDoubt,
  share: (one, other) => other.share - one.share,
  name: (one, other) => collator.compare(one.name, other.name),
};
const collator = new Intl.Collator("en", { numeric: true });
const state = { tile: null, place: null, order: "doubt", tileRows: ROWS, placeRows: ROWS, tiles: [], places: [] };

// A tick holds for these very labels. A browser may refuse storage to a local file.
const tickKey = (tile) => `tfpointseg ${JSON.stringify([location.pathname, tile.name, tile.points, tile.doubt])}`;
function stored(use) {
  try { return use(localStorage); } catch { return null; }
}

const ranked = data.tiles.toSorted(byDoubt);
ranked.forEach((tile, at) => {
  tile.rank = at + 1;
  tile.checked = !!stored((storage) => storage.getItem(tickKey(tile)));
  tile.places.forEach((place, number) => Object.assign(place, { tile, number: number + 1 }));
});
const plan = makePlan(state, (tile, place) => chooseTile(tile, place));

function row(cells, onclick) {
  const line = make("tr", { onclick });
  for (const [className, content] of cells) {
    line.appendChild(make("td", { className, title: className === "name" ? content : "" })).append(content);
  }
  return line;
}

function showTotals() {
  const sum = (name) => data.tiles.reduce((total, tile) => total + tile[name], 0), area = sum("area");
  let held = 0;
  const half = sum("doubt") / 2, worst = ranked.findIndex((tile) => (held += tile.doubt) >= half) + 1;
  element("totals").textContent = [
    counted(ranked.length, "tile"),
    data.failures.length && `${whole(data.failures.length)} FAILED`,
    area < 1e4 ? `${whole(area)} m²` : area < 1e6 ? `${whole(area / 1e4)} ha` : `${whole(area / 1e6)} km²`,
    `${counted(sum("found"), "place")} in ${data.polygons}`,
    half && ranked.length > 4 && `half of the doubt is in the worst ${counted(worst, "tile")}`,
    `${whole(sum("checked"))} checked`,
  ].filter(Boolean).join(" · ");
}

function tick(tile, checked) {
  tile.checked = checked;
  stored((storage) => (checked ? storage.setItem(tickKey(tile), "1") : storage.removeItem(tickKey(tile))));
  showTotals();
  listTiles();
  listPlaces();
  plan.redraw();
}

function listTiles() {
  const words = element("search").value.toLowerCase(), reason = element("reason").value;
  state.tiles = ranked.filter((tile) => tile.name.toLowerCase().includes(words)
    && (!reason || tile.reasons.includes(reason)) && !(tile.checked && element("hide-checked").checked),
  ).sort(ORDERS[state.order]);
  state.tileRows = Math.max(state.tileRows, state.tiles.indexOf(state.tile) + 1);
  element("tiles").tBodies[0].replaceChildren(...state.tiles.slice(0, state.tileRows).map((tile) => {
    // On a reload, a browser would restore these by their order.
    const box = make("input", { type: "checkbox", autocomplete: "off", checked: tile.checked, ariaLabel: `Checked ${tile.name}` });
    box.onclick = (event) => (event.stopPropagation(), tick(tile, box.checked));
    const line = row([
      ["", box], ["number", tile.rank], ["name", tile.name], ["number", whole(tile.doubt)],
      ["number", `${whole(100 * tile.share)}%`], ["", `${tile.notes.length ? "⚠ " : ""}${tile.reasons[0] ?? ""}`],
    ], () => chooseTile(tile, null, true));
    line.className = `${tile === state.tile ? "chosen" : ""} ${tile.checked ? "checked" : ""}`;
    return line;
  }));
  element("more-tiles").hidden = state.tiles.length <= state.tileRows;
  for (const button of document.querySelectorAll("[data-order]")) {
    button.className = button.dataset.order === state.order ? "ordered" : "";
  }
}

function listPlaces() {
  const { tile } = state, reason = element("reason").value;
  state.places = (tile ? [tile] : state.tiles).flatMap((it) => it.places)
    .filter((place) => !reason || place.reasons.includes(reason)).sort(byDoubt);
  if (!state.places.includes(state.place)) state.place = state.places[0] ?? null;
  state.placeRows = Math.max(state.placeRows, state.places.indexOf(state.place) + 1);
  element("places").tBodies[0].replaceChildren(...state.places.slice(0, state.placeRows).map((place) => {
    const line = row([
      ["number", place.number], ["name", place.tile.name], ["number", whole(place.doubt)], ["", place.reasons[0]],
    ], () => choosePlace(place));
    line.className = place === state.place ? "chosen" : "";
    return line;
  }));
  element("places-title").textContent = tile ? `Places in ${tile.name}` : "Worst places";
  element("all-tiles").hidden = !tile;
  element("more-places").hidden = state.places.length <= state.placeRows;
  element("notes").replaceChildren(...(tile?.notes ?? []).map((textContent) => make("li", { textContent })));
  const unlisted = tile ? tile.found - tile.places.length : 0;
  element("unlisted").textContent = unlisted ? `${counted(unlisted, "more place")} in ${data.polygons}` : "";
  showPlace(state);
  plan.redraw();
}

const reveal = (id) => element(id).querySelector(".chosen")?.scrollIntoView({ block: "nearest" });

function choosePlace(place) {
  state.place = place;
  listPlaces();
  reveal("places");
}

function chooseTile(tile, place = null, zoom = false) {
  state.tile = tile;
  listTiles();
  reveal("tiles");
  choosePlace(place);
  if (zoom) plan.fit(tile ? [tile] : undefined);
}

const stepped = (list, from, step) => list[Math.min(Math.max(list.indexOf(from) + step, 0), list.length - 1)];
const stepPlace = (step) => choosePlace(stepped(state.places, state.place, step));
const stepTile = (step) => chooseTile(stepped(state.tiles, state.tile, step) ?? null, null, true);
const KEYS = {
  ArrowDown: () => stepPlace(1),
  ArrowUp: () => stepPlace(-1),
  ArrowRight: () => stepTile(1),
  ArrowLeft: () => stepTile(-1),
  x() {
    const { tile } = state;
    if (!tile) return;
    if (!tile.checked) stepTile(1);
    tick(tile, !tile.checked);
  },
};

onkeydown = (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#search, select")) return;
  event.preventDefault();
  KEYS[event.key]();
};
onresize = () => (plan.redraw(), showPlace(state));
element("next").onclick = KEYS.ArrowDown;
element("previous").onclick = KEYS.ArrowUp;
element("at").onfocus = () => element("at").select();
element("all-tiles").onclick = () => chooseTile(null, null, true);
element("more-tiles").onclick = () => ((state.tileRows += 5 * ROWS), listTiles());
element("more-places").onclick = () => ((state.placeRows += 5 * ROWS), listPlaces());
for (const id of ["search", "reason", "hide-checked"]) element(id).oninput = () => chooseTile(null);
for (const button of document.querySelectorAll("[data-order]")) {
  button.onclick = () => ((state.order = button.dataset.order), listTiles());
}

const reasons = new Set(ranked.flatMap((tile) => [...tile.reasons, ...tile.places.flatMap((place) => place.reasons)]));
element("reason").append(...[...reasons].sort().map((reason) => new Option(reason)));
element("failures").append(...data.failures.map(([path, problem]) => make("li", { textContent: `${path}: ${problem}` })));
[...data.names, "doubt"].forEach((name, at) => {
  const swatch = make("i");
  swatch.style.background = data.colours[at] ?? "#e2143c";
  element("legend").appendChild(make("span")).append(swatch, name);
});
element("hover").textContent = `${data.sites > 1 ? `${whole(data.sites)} sites, set side by side. ` : ""}Keys: ← → tiles, ↑ ↓ places, x ticks a tile`;
showTotals();
chooseTile(null, null, true);
