// Puts as much of ClickHouse's HTTP interface as benchd uses in front of chdb, which is a current
// ClickHouse as a library. Statements and settings reach it unchanged. Prints its URL.
// Arguments: a folder, and optionally the port.
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const { Session } = require("chdb");

const folder = process.argv[2];
const session = new Session(path.join(folder, "data"));
const ownParameters = /^(query|query_id|database|wait_end_of_query|.*_format|.*_structure)$/;

const run = async (sql) => (await session.queryAsync(sql, { format: "TabSeparated" })).bytes();

function asFile(bytes) {
  const file = path.join(folder, "rows");
  fs.writeFileSync(file, bytes);
  return file;
}

async function withTemporaryTables(parameters, contentType, body, work) {
  const isForm = contentType?.startsWith("multipart/");
  const headers = { "Content-Type": contentType };
  const tables = isForm ? [...(await new Response(body, { headers }).formData())] : [];
  try {
    for (const [name, part] of tables) {
      await run(`CREATE TEMPORARY TABLE ${name} (${parameters.get(`${name}_structure`)})`);
      const file = asFile(Buffer.from(await part.arrayBuffer()));
      await run(`INSERT INTO ${name} FROM INFILE '${file}' FORMAT RowBinary`);
    }
    return await work();
  } finally {
    for (const [name] of tables) await run(`DROP TEMPORARY TABLE IF EXISTS ${name}`);
  }
}

const applied = new Map();
let used;

async function answer(request, body) {
  const parameters = new URL(request.url, "http://127.0.0.1").searchParams;
  const database = parameters.get("database") ?? "default";
  if (database !== used) await run(`USE \`${database}\``);
  used = database;
  for (const [name, value] of parameters) {
    if (ownParameters.test(name) || applied.get(name) === value) continue;
    await run(`SET ${name} = '${value}'`);
    applied.set(name, value);
  }
  const sql = parameters.get("query") ?? body.toString();
  const insert = sql.match(/^(INSERT .*)FORMAT RowBinary(\n|$)/);
  if (insert) {
    const rows = parameters.has("query") ? body : body.subarray(insert[0].length);
    return run(`${insert[1]}FROM INFILE '${asFile(rows)}' FORMAT RowBinary`);
  }
  return withTemporaryTables(parameters, request.headers["content-type"], body, () => run(sql));
}

let previous = Promise.resolve(); // one session, so one request at a time
const server = http.createServer(async (request, response) => {
  const pieces = await request.toArray().catch(() => null);
  if (!pieces) return;
  previous = previous.then(() =>
    answer(request, Buffer.concat(pieces)).then(
      (bytes) => response.end(bytes),
      (error) => {
        console.error(error.message);
        response.writeHead(500).end(error.message.replace(/^.*?(?=Code: )/s, ""));
      },
    ),
  );
});
const port = Number(process.argv[3] ?? 0);
server.listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
