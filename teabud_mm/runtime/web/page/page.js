// Results are fetched at the server's lowest threshold, so the slider only has to filter them.
const MAX_ROWS = 200;
const $ = (id) => document.getElementById(id);
const token = decodeURIComponent(location.hash.match(/^#token=(.*)/)?.[1] ?? "");
const photos = []; // { name, result or error }
let model;
let shown = null; // { name, result, image }
let liveRun = null;
let uploads = Promise.resolve();

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function call(path, options = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers });
  if (response.status === 401) throw new Error("Open the address with its #token=… ending.");
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // Strings become text, never markup.
  return made;
}

function boxesOf(result) {
  return result.xyxy
    .map((xyxy, i) => ({
      xyxy,
      centre: [(xyxy[0] + xyxy[2]) / 2, (xyxy[1] + xyxy[3]) / 2],
      confidence: result.confidence[i],
      id: result.class_id[i],
      name: result.class_name[i],
    }))
    .filter((box) => box.confidence >= $("threshold").valueAsNumber);
}

async function decoded(name, result) {
  const image = new Image();
  image.src = result.preview;
  await image.decode();
  return { name, result, image };
}

function paint(boxes) {
  const canvas = $("view");
  [canvas.width, canvas.height] = [shown.image.width, shown.image.height];
  const pen = canvas.getContext("2d");
  pen.drawImage(shown.image, 0, 0);
  pen.scale(canvas.width / shown.result.size_wh[0], canvas.height / shown.result.size_wh[1]);
  const [width, height] = shown.result.size_wh;
  pen.lineWidth = 2 * Math.max(width / $("stage").clientWidth, height / $("stage").clientHeight);
  for (const { xyxy: [x1, y1, x2, y2], id } of boxes) {
    pen.strokeStyle = model.colours[id % model.colours.length];
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
  }
}

function render() {
  $("threshold-value").value = $("threshold").valueAsNumber.toFixed(2);
  $("view").hidden = $("csv").disabled = $("json").disabled = !shown;
  $("hint").hidden = Boolean(shown);
  const boxes = shown ? boxesOf(shown.result) : [];
  $("count").value = shown ? boxes.length : "–";
  if (shown) paint(boxes);
  $("positions").replaceChildren(...boxes.slice(0, MAX_ROWS).map((box) => {
    const cells = [box.name, box.confidence.toFixed(2), ...box.centre.map(Math.round)];
    return element("tr", ...cells.map((cell) => element("td", cell)));
  }));
  for (const { result, error, row } of photos) {
    row.className = error ? "failed" : "";
    row.firstChild.ariaCurrent = Boolean(result) && result === shown?.result;
    row.firstChild.lastChild.textContent = result ? boxesOf(result).length : error ? "failed" : "…";
  }
}

async function show(photo) {
  stopCamera();
  $("message").textContent = photo.error ? `${photo.name}: ${photo.error}` : "";
  if (photo.result) shown = await decoded(photo.name, photo.result);
  render();
}

async function upload(file) {
  if (file.size > model.limits.bytes) {
    throw new Error(`a photo may have ${model.limits.bytes.toLocaleString()} bytes`);
  }
  for (;;) {
    try {
      return await call(`detect?preview=true&confidence=${model.min_confidence}`, { method: "POST", body: file });
    } catch (error) {
      if (error.status !== 503) throw error;
      await pause(1000);
    }
  }
}

function add(files) {
  for (const file of files) {
    const button = element("button", element("span", file.name), element("span"));
    const photo = { name: file.name, row: element("li", button) };
    button.onclick = () => show(photo);
    photos.push(photo);
    $("photos").prepend(photo.row);
    uploads = uploads
      .then(() => upload(file))
      .then((result) => (photo.result = result), (error) => (photo.error = error.message))
      .then(() => show(photo))
      .catch((error) => ($("message").textContent = error.message));
  }
  render();
}

function stopCamera() {
  liveRun = null;
  $("camera").textContent = "Start camera";
  $("fps").textContent = "";
}

async function startCamera() {
  const run = (liveRun = {});
  $("camera").textContent = "Stop camera";
  for (let serial = 0; liveRun === run; ) {
    try {
      const result = await call(`live?preview=true&after=${serial}&confidence=${model.min_confidence}`);
      const frame = await decoded("camera", result);
      if (liveRun !== run) return;
      [shown, serial] = [frame, result.serial];
      $("fps").textContent = `${result.fps.toFixed(1)} FPS`;
      $("message").textContent = "";
      render();
    } catch (error) {
      if (liveRun !== run) return;
      shown = null; // A frozen picture would pass for a live one.
      $("fps").textContent = "";
      $("message").textContent = error.message;
      render();
      await pause(1000);
    }
  }
}

// Every photo's results; or, while a camera frame is on show, that frame's.
function results() {
  return shown.result.serial ? [shown] : photos.filter((photo) => photo.result);
}

function download(name, text) {
  const link = Object.assign(element("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function cell(value) {
  const guarded = typeof value === "string" && new RegExp(model.not_text).test(value) ? `'${value}` : value;
  return `"${String(guarded).replaceAll('"', '""')}"`;
}

$("csv").onclick = () => {
  const rows = [["source", "count", "class", "confidence", "centre_x", "centre_y", "x1", "y1", "x2", "y2"]];
  for (const { name, result } of results()) {
    const boxes = boxesOf(result);
    if (!boxes.length) rows.push([name, 0]);
    for (const box of boxes) {
      const place = [...box.centre, ...box.xyxy].map((x) => Number(x.toFixed(1)));
      rows.push([name, boxes.length, box.name, box.confidence, ...place]);
    }
  }
  download("boxes.csv", "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join(""));
};
$("json").onclick = () => {
  const lines = results().map(({ name, result }) => {
    const count = boxesOf(result).length; // The most confident come first.
    const columns = ["xyxy", "confidence", "class_id", "class_name"].map((key) => [key, result[key].slice(0, count)]);
    return JSON.stringify({ source: name, size_wh: result.size_wh, count, ...Object.fromEntries(columns) }) + "\n";
  });
  download("predictions.jsonl", lines.join(""));
};

onhashchange = () => location.reload();
try {
  model = await call("model");
  $("threshold").min = model.min_confidence;
  $("threshold").value = model.confidence;
  $("threshold").oninput = onresize = render;
  $("camera").hidden = !model.camera;
  $("camera").onclick = () => (liveRun ? stopCamera() : startCamera());
  $("files").onchange = () => {
    add([...$("files").files]);
    $("files").value = "";
  };
  ondragover = ondragleave = ondrop = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") add([...event.dataTransfer.files]);
  };
  render();
} catch (error) {
  $("message").textContent = error.message;
}
