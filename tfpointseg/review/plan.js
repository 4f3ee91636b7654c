const element = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const data = JSON.parse(element("data").textContent);
const SMALL_TILE = 32;  // Pixels.
const CHOSEN = "#0b57d0";

function image(base64, onload) {
  return make("img", { onload, src: `data:image/${base64.startsWith("UklG") ? "webp" : "png"};base64,${base64}` });
}

// Clears a canvas, and returns its context and its size in CSS pixels.
function cleared(id) {
  const canvas = element(id), width = canvas.clientWidth, height = canvas.clientHeight;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return [pen, width, height];
}

// 1, 2 or 5 times a power of ten, and no more than `most`.
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [5, 2, 1].find((digit) => digit * power <= most * 1.0001);
}

// `toScreen` takes the metres of the place's tile.
function outline(pen, place, toScreen, colour, width) {
  const [west, south] = place.tile.box;
  pen.beginPath();
  for (let at = 0; at < place.outline.length; at += 2) {
    pen.lineTo(...toScreen(west + place.outline[at] * data.cell, south + place.outline[at + 1] * data.cell));
  }
  pen.closePath();
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.stroke();
}

// The plan of the survey. `state` says what is chosen, and `onChoose` gets a click's tile and place.
function makePlan(state, onChoose) {
  const canvas = element("plan"), tiles = data.tiles.filter((tile) => tile.box);
  const view = { x: 0, y: 0, scale: 1 };
  // One hopeless tile must not make all others pale.
  const worstDoubt = tiles.map((tile) => tile.doubt).sort((one, other) => other - one)[Math.floor(tiles.length / 50)] || 1;
  let pending = false, drag = null;
  const redraw = () => (pending ||= requestAnimationFrame(draw));
  const layers = Object.entries(data.layers).map(([name, text]) => [name, image(text, redraw)]);
  const placed = (tile) => tile.box.map((value, at) => value + tile.shift[at % 2]);

  function draw() {
    pending = false;
    const [pen, width, height] = cleared("plan");
    const screenOf = (tile) => (x, y) => [
      width / 2 + (x + tile.shift[0] - view.x) * view.scale, height / 2 - (y + tile.shift[1] - view.y) * view.scale,
    ];
    const seen = tiles.map((tile) => {
      const [left, bottom] = screenOf(tile)(tile.box[0], tile.box[1]).map(Math.round);
      const [right, top] = screenOf(tile)(tile.box[2], tile.box[3]).map(Math.round);
      return [tile, [left, top, Math.max(right - left, 1), Math.max(bottom - top, 1)]];
    }).filter(([, [left, top, across, down]]) => left < width && top < height && left + across > 0 && top + down > 0);
    pen.imageSmoothingEnabled = false;
    for (const [name, layer] of layers) {
      if (!element(`layer-${name}`).checked || !layer.naturalWidth) continue;
      const blended = name === "hillshade" && element("layer-classes").checked;
      // From close by, what lies under the doubt matters.
      const globalAlpha = blended || (name === "doubt" && view.scale * data.cell > 1) ? 0.55 : 1;
      Object.assign(pen, { globalCompositeOperation: blended ? "multiply" : "source-over", globalAlpha });
      for (const [tile, box] of seen) {
        if (name !== "doubt" || Math.max(box[2], box[3]) > SMALL_TILE) pen.drawImage(layer, ...tile.source, ...box);
        else {  // Its places would be specks, so the whole tile is tinted.
          pen.fillStyle = `rgb(226 20 60 / ${Math.min(0.9, tile.doubt / worstDoubt)})`;
          pen.fillRect(...box);
        }
      }
    }
    Object.assign(pen, { globalCompositeOperation: "source-over", globalAlpha: 1 });
    for (const [tile, box] of seen) {
      Object.assign(pen, { fillStyle: "#ffffffb0", strokeStyle: "#23272e40", lineWidth: 1 });
      if (tile.checked && tile !== state.tile) pen.fillRect(...box);
      if (box[2] > 14) pen.strokeRect(...box);
      if (tile === state.tile || view.scale * data.cell > 1) tile.places.forEach((it) => outline(pen, it, screenOf(tile), "#23272e", 1));
    }
    for (const [tile, box] of seen) {
      if (tile !== (state.tile ?? state.place?.tile)) continue;
      Object.assign(pen, { strokeStyle: CHOSEN, lineWidth: 2 });
      pen.strokeRect(...box);
      if (state.place) outline(pen, state.place, screenOf(tile), CHOSEN, 3);
    }
    if (tiles.length) scaleBar(pen, height);
  }

  function scaleBar(pen, height) {
    const metres = roundStep(140 / view.scale), length = metres * view.scale;
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(6, height - 30, length + 12, 26);
    pen.fillStyle = "#23272e";
    pen.fillRect(12, height - 11, length, 3);
    pen.fillText(metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`, 12, height - 16);
  }

  function fit(some = tiles) {
    const boxes = some.filter((tile) => tile.box).map(placed);
    if (!boxes.length) return redraw();
    const [west, south, east, north] = boxes.reduce((all, box) => all.map((it, at) => (at < 2 ? Math.min : Math.max)(it, box[at])));
    const scale = 0.94 * Math.min(canvas.clientWidth / (east - west), canvas.clientHeight / (north - south));
    Object.assign(view, { x: (west + east) / 2, y: (south + north) / 2, scale });
    redraw();
  }

  const pointOf = (event) => [
    view.x + (event.offsetX - canvas.clientWidth / 2) / view.scale,
    view.y - (event.offsetY - canvas.clientHeight / 2) / view.scale,
  ];
  const holds = ([west, south, east, north], x, y) => west <= x && x <= east && south <= y && y <= north;
  const tileAt = (point) => tiles.findLast((tile) => holds(placed(tile), ...point));

  function placeAt(tile, point) {
    const [x, y] = point.map((value, axis) => (value - placed(tile)[axis]) / data.cell);
    return tile.places.find(({ outline }) => {
      const axes = [0, 1].map((axis) => outline.filter((_, at) => at % 2 === axis));
      return holds([Math.min, Math.max].flatMap((end) => axes.map((values) => end(...values))), x, y);
    });
  }

  canvas.onwheel = (event) => {
    event.preventDefault();
    const [x, y] = pointOf(event), factor = Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.4));
    Object.assign(view, { x: x + (view.x - x) / factor, y: y + (view.y - y) / factor, scale: view.scale * factor });
    redraw();
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { from: pointOf(event), moved: 0 };
  };
  canvas.onpointermove = (event) => {
    const [x, y] = pointOf(event);
    element("hover").textContent = tileAt([x, y])?.name ?? "";
    if (!drag) return;
    drag.moved += Math.hypot(drag.from[0] - x, drag.from[1] - y) * view.scale;
    Object.assign(view, { x: view.x + drag.from[0] - x, y: view.y + drag.from[1] - y });
    redraw();
  };
  canvas.onpointerup = (event) => {
    const tile = drag?.moved < 4 && tileAt(pointOf(event));
    drag = null;
    if (tile) onChoose(tile, placeAt(tile, pointOf(event)));
  };
  element("fit").onclick = () => fit();
  for (const [name] of layers) element(`layer-${name}`).onchange = redraw;
  return { redraw, fit };
}
