const GROUND = 128;

function drawPicture(id, place, state) {
  const { corner, axis } = place.pictures, metres = data.pictureCells * data.cell;
  const picture = image(place.pictures[id], () => {
    if (state.place !== place) return;
    const [pen, width, height] = cleared(`place-${id}`), side = Math.min(width, height);
    pen.beginPath();
    pen.rect(0, 0, side, side);
    pen.clip();
    pen.imageSmoothingEnabled = id === "hillshade";
    pen.drawImage(picture, 0, 0, side, side);
    const toScreen = (x, y) => [((x - corner[0]) / metres) * side, (1 - (y - corner[1]) / metres) * side];
    outline(pen, place, toScreen, "#e2143c", 1.5);
    const middle = (metres + data.cell) / 2;
    pen.beginPath();
    for (const along of [0, metres]) {
      pen.lineTo(...toScreen(corner[0] + (axis ? middle : along), corner[1] + (axis ? along : middle)));
    }
    pen.setLineDash([4, 4]);
    Object.assign(pen, { strokeStyle: CHOSEN, lineWidth: 1 });
    pen.stroke();
  });
}

// Returns how many times the heights are stretched.
function drawSection({ heights: [low, high], points, terrain }) {
  const [pen, width, height] = cleared("section"), left = 46, bottom = height - 20;
  const metres = data.pictureCells * data.cell;
  const across = (width - left - 6) / metres, up = Math.min((bottom - 8) / (high - low), 5 * across);
  const yOf = (z) => (bottom + 4) / 2 - (z - (low + high) / 2) * up;
  const span = (bottom - 8) / up, step = roundStep(span / 3);
  pen.textAlign = "right";
  for (let z = Math.ceil((low + high - span) / 2 / step) * step; z <= (low + high + span) / 2; z += step) {
    pen.fillStyle = "#e3e6ea";
    pen.fillRect(left, yOf(z), width, 1);
    pen.fillStyle = "#5d6570";
    pen.fillText(+z.toFixed(2), left - 5, yOf(z) + 4);
  }
  pen.textAlign = "center";
  for (let way = 0; way < metres * 0.97; way += roundStep(metres / 5)) {
    pen.fillText(+way.toFixed(2), left + way * across, height - 4);
  }
  pen.beginPath();
  terrain.forEach((z, at) => {
    if (z !== null) pen[terrain[at - 1] == null ? "moveTo" : "lineTo"](left + (at + 0.5) * data.cell * across, yOf(z));
  });
  Object.assign(pen, { strokeStyle: "#8b929c", lineWidth: 1 });
  pen.stroke();
  const bytes = Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0));
  for (const ground of [0, GROUND]) {
    for (let at = 0; at < bytes.length; at += 3) {
      if ((bytes[at + 2] & GROUND) !== ground) continue;
      const x = left + ((bytes[at] + 0.5) / 256) * metres * across, y = yOf(low + (bytes[at + 1] / 255) * (high - low));
      pen.fillStyle = ground ? "#4a3210" : data.colours[bytes[at + 2]];
      pen.fillRect(x - 1.5, y - 1.5, 3, 3);
    }
  }
  return up / across;
}

function showPlace(state) {
  const { place } = state, pictures = place?.pictures;
  element("place-title").textContent = place ? `${place.reasons.join(", ")} · place ${place.number} of ${place.tile.name}` : "";
  element("position").hidden = !place;
  element("at").value = place?.at.join(", ") ?? "";
  element("pictures").hidden = !pictures;
  element("no-pictures").hidden = !!pictures;
  element("no-pictures").textContent = place
    ? `Only the worst places have pictures. This one's outline is in ${data.polygons}.`
    : "No place stands out here.";
  if (!pictures) return;
  element("classes-caption").textContent = `classes, ${+(data.pictureCells * data.cell).toFixed(1)} m across`;
  element("hillshade-caption").textContent = data.hasGround ? "ground" : "surface";
  element("section-caption").textContent = "section";  // It takes its room before the canvas is measured.
  for (const id of ["classes", "hillshade"]) drawPicture(id, place, state);
  const stretch = drawSection(pictures).toPrecision(2);
  element("section-caption").textContent =
    `${pictures.axis ? "south to north" : "west to east"}, ${+pictures.width.toFixed(2)} m wide, in metres, heights × ${+stretch}`
    + (data.hasGround ? "; ground is dark" : "");
}
