// Prints, as JSON, the rows that SAP's client reads from a server on this machine, with binary data in hexadecimal.
// Arguments: port, user, password, data format, then queries. They are prepared, and any `?` is bound to 0.
const hdb = require("hdb");
const { promisify } = require("node:util");

const [port, user, password, format, ...queries] = process.argv.slice(2);
const call = (object, method, ...values) => promisify(object[method]).call(object, ...values);
const text = (cell) => (cell === null ? "NULL" : Buffer.isBuffer(cell) ? cell.toString("hex").toUpperCase() : String(cell));

async function main() {
  const client = hdb.createClient({
    host: "127.0.0.1",
    port: Number(port),
    user,
    password,
    dataFormatSupport: Number(format),
    spatialTypes: 1,
  });
  await call(client, "connect");
  const results = [];
  for (const query of queries) {
    const statement = await call(client, "prepare", query);
    const rows = await call(statement, "exec", query.includes("?") ? [0] : [], { rowsAsArray: true });
    results.push(rows.map((row) => row.map(text)));
    await call(statement, "drop");
  }
  await call(client, "commit");
  await call(client, "disconnect");
  client.close();
  console.log(JSON.stringify(results));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
