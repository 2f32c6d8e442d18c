// The data that the page was written with.

const page = JSON.parse(document.getElementById("content").textContent);
const columns = page.table.columns;
const tokens = columns[0].values;
const rowOfToken = new Map(tokens.map((token, row) => [token, row]));
const unpacking = new Map();

const columnNamed = (key) => columns.find((column) => column.key === key);
const valueOf = (column, row) => (column.names ? column.names[column.values[row]] : column.values[row]);
const hasReplay = (row) => document.getElementById(`replay-${row}`) !== null;
const sceneLink = (row) => link({ scene: tokens[row] });

function unpacked(id) {
  if (!unpacking.has(id)) {
    const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
    const stream = new DecompressionStream("deflate");
    const writer = stream.writable.getWriter();
    writer.write(bytes);
    writer.close();
    unpacking.set(id, new Response(stream.readable).json());
  }
  return unpacking.get(id);
}
