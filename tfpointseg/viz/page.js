const element = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const data = JSON.parse(element("data").textContent);
const [x, y, z] = data.xyz.map((text) => new Float32Array(bytes(text).buffer));
const light = bytes(data.light);
const hiddenClasses = new Set(data.hidden);
const hiddenGroups = new Set();  // of the other colourings, where a class may have the same name
const shaded = (hex) => `rgb(${[1, 3, 5].map((at) => 0.55 * parseInt(hex.substr(at, 2), 16))})`;
const axis = (half) => ({ visible: false, range: [-half, half], showspikes: false });
const layout = {
  margin: { l: 0, r: 0, t: 0, b: 0 },
  showlegend: false,
  uirevision: "keep the camera",
  scene: {
    xaxis: axis(data.half.x), yaxis: axis(data.half.y), zaxis: axis(data.half.z),
    aspectmode: "manual", aspectratio: data.aspect, hovermode: false,
    camera: { eye: data.eye, center: data.centre },
  },
};

function inHiddenClass(classes) {
  if (!classes) return () => false;
  const groups = bytes(classes.groups);
  return (row) => hiddenClasses.has(classes.names[groups[row]]);
}

function draw() {
  const mode = element("mode").value, colouring = data.colourings[mode];
  const byClass = data.classing[mode] === mode, hidden = byClass ? hiddenClasses : hiddenGroups;
  const leftOut = byClass ? () => false : inHiddenClass(data.colourings[data.classing[mode]]);
  const rowsOfGroup = colouring.names.map(() => []);
  bytes(colouring.groups).forEach((group, row) => leftOut(row) || rowsOfGroup[group].push(row));
  const traces = [];
  element("legend").replaceChildren();
  rowsOfGroup.forEach((rows, group) => {
    if (!rows.length) return;
    const name = colouring.names[group], colour = colouring.colours[group], index = traces.length;
    const pick = (values) => Float32Array.from(rows, (row) => values[row]);
    traces.push({
      type: "scatter3d", mode: "markers", hoverinfo: "skip", visible: !hidden.has(name),
      x: pick(x), y: pick(y), z: pick(z),
      marker: {
        size: +element("size").value, color: pick(light), cmin: 0, cmax: 255,
        colorscale: [[0, shaded(colour)], [1, colour]],
      },
    });
    const toggle = make("input", { type: "checkbox", checked: !hidden.has(name) });
    toggle.onchange = () => {
      hidden[toggle.checked ? "delete" : "add"](name);
      Plotly.restyle("plot", { visible: toggle.checked }, [index]);
    };
    const swatch = make("i"), entry = make("label");
    swatch.style.background = colour;
    const share = make("small", { textContent: `${((100 * rows.length) / x.length).toFixed(1)}%` });
    entry.append(toggle, swatch, make("span", { textContent: name }), share);
    element("legend").append(entry);
  });
  Plotly.react("plot", traces, layout, { responsive: true, displayModeBar: false });
}

element("mode").append(...Object.keys(data.colourings).map((name) => new Option(name)));
element("mode").value = data.first;
element("mode").onchange = draw;
element("size").onchange = () => Plotly.restyle("plot", { "marker.size": +element("size").value });
draw();
